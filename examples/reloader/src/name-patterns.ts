import { RE2JS } from "re2js";

/** RE2 matches in linear time, but a huge pattern is still slow to compile. Past this many characters, names are literal. */
const MAX_PATTERN_CHARACTERS = 2048;

export function splitList(list = ""): string[] {
  return list
    .split(",")
    .map((entry) => entry.trim())
    .filter(Boolean);
}

function compile(entry: string): RE2JS | undefined {
  try {
    // As in Reloader there is no grouping, so `a|b` means `^a` or `b$`.
    return RE2JS.compile(`^${entry}$`);
  } catch {
    return undefined;
  }
}

/** Matches names against a comma-separated list of regular expressions. An invalid one is compared literally. */
export function nameMatcher(list: string | undefined): (name: string) => boolean {
  const literals = new Set(splitList(list));
  let budget = MAX_PATTERN_CHARACTERS;
  const patterns: RE2JS[] = [];
  for (const entry of literals) {
    if (!/[^\w-]/.test(entry)) continue;
    budget -= entry.length;
    if (budget < 0) break;
    const pattern = compile(entry);
    if (pattern) patterns.push(pattern);
  }
  return (name) => literals.has(name) || patterns.some((pattern) => pattern.matcher(name).find());
}
