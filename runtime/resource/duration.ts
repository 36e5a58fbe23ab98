const UNIT_MS: Readonly<Record<string, number>> = {
  ns: 1e-6,
  us: 1e-3,
  "\u00b5s": 1e-3,
  "\u03bcs": 1e-3,
  ms: 1,
  s: 1000,
  m: 60_000,
  h: 3_600_000,
};
/** Go counts nanoseconds in 64 bits. */
const LONGEST_MS = 2 ** 63 / 1e6;

/** A Go duration such as `1h30m` in milliseconds, or undefined if Go would refuse it. */
export function parseDuration(text: string): number | undefined {
  const rest = text.replace(/^[-+]/, "");
  if (rest === "0") return 0;
  let totalMs = 0;
  let length = 0;
  for (const [part, amount, unit = ""] of rest.matchAll(/(\d+(?:\.\d*)?|\.\d+)(ns|us|\u00b5s|\u03bcs|ms|s|m|h)/gy)) {
    totalMs += Number(amount) * (UNIT_MS[unit] ?? NaN);
    length += part.length;
  }
  if (length === 0 || length < rest.length || totalMs >= LONGEST_MS) return undefined;
  return text.startsWith("-") ? -totalMs : totalMs;
}
