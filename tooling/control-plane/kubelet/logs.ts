/** The end of a log, as `tailLines` asks. */
export function tailOf(text: string, tailLines = Infinity): string {
  const lines = text.split(/(?<=\n)/);
  return lines.slice(Math.max(0, lines.length - tailLines)).join("");
}
