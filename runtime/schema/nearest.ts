/** Edits from one text to the other, where swapping two neighbours is one. */
function distance(a: string, b: string): number {
  let older: number[] = [];
  let above = Array.from({ length: b.length + 1 }, (_, index) => index);
  for (let i = 1; i <= a.length; i++) {
    const row = [i];
    for (let j = 1; j <= b.length; j++) {
      const replaced = (above[j - 1] ?? 0) + (a[i - 1] === b[j - 1] ? 0 : 1);
      const isSwap = a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1];
      row.push(
        Math.min(replaced, (above[j] ?? 0) + 1, (row[j - 1] ?? 0) + 1, isSwap ? (older[j - 2] ?? 0) + 1 : Infinity),
      );
    }
    [older, above] = [above, row];
  }
  return above[b.length] ?? 0;
}

const plain = (name: string): string =>
  name
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[-_\s]/g, "");

/** ` Did you mean "replicas"?`, or nothing if no candidate is close. */
export function suggestion(typed: string, candidates: readonly string[]): string {
  if (typed.length > 100) return "";
  const wanted = plain(typed);
  const limit = Math.max(1, Math.floor(wanted.length / 3));
  const [best] = candidates
    .filter((name) => Math.abs(plain(name).length - wanted.length) <= limit)
    .map((name) => ({ name, edits: distance(wanted, plain(name)) }))
    .filter(({ edits }) => edits <= limit)
    .sort((a, b) => a.edits - b.edits);
  return best ? ` Did you mean ${JSON.stringify(best.name)}?` : "";
}
