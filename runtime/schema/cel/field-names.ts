// How a rule spells a field whose name is no CEL identifier.

const RESERVED = new Set(
  "true false null in as break const continue else for function if import let loop package namespace return var void while".split(
    " ",
  ),
);
const SYMBOLS = new Map([
  ["__underscores__", "__"],
  ["__dot__", "."],
  ["__dash__", "-"],
  ["__slash__", "/"],
]);
const ESCAPES = new Map([...SYMBOLS].map(([escape, symbol]) => [symbol, escape]));

/** A name that cannot be escaped is left as it is. */
export function escapeName(name: string): string {
  if (RESERVED.has(name)) return `__${name}__`;
  if (!/^[A-Za-z_./-][\w./-]*$/.test(name)) return name;
  return name.replace(/__|[./-]/g, (symbol) => ESCAPES.get(symbol) ?? symbol);
}

/** Undefined if it holds an escape that stands for nothing. */
export function unescapeName(escaped: string): string | undefined {
  if (!escaped.includes("__")) return escaped;
  const word = escaped.slice(2, -2);
  if (RESERVED.has(word) && escaped === `__${word}__`) return word;
  const escapes = /__[^_]+__/g;
  if (escaped.match(escapes)?.some((escape) => !SYMBOLS.has(escape))) return undefined;
  return escaped.replace(escapes, (escape) => SYMBOLS.get(escape) ?? escape);
}
