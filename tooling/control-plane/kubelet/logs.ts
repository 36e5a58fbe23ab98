/** The end of a log, as the query's `tailLines` asks. */
export function tailOf(text: string, query: URLSearchParams): string {
  const lines = text.split(/(?<=\n)/);
  return lines.slice(Math.max(0, lines.length - Number(query.get("tailLines") ?? Infinity))).join("");
}
