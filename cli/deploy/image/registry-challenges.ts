// Reads `WWW-Authenticate`, as RFC 9110 defines it. Several such headers arrive as one, joined by commas.

export interface Challenge {
  /** In lower case, as are the parameters' names. */
  readonly scheme: string;
  readonly parameters: ReadonlyMap<string, string>;
}

/** A parameter, or a word with no value. A quoted value, such as a scope, may hold commas and spaces. */
const PART = /([^\s,="]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?/g;

export function challengesIn(header: string): Challenge[] {
  const challenges: { scheme: string; parameters: Map<string, string> }[] = [];
  for (const [, word = "", quoted, bare] of header.matchAll(PART)) {
    const value = quoted?.replace(/\\(.)/g, "$1") ?? bare;
    if (value === undefined) challenges.push({ scheme: word.toLowerCase(), parameters: new Map() });
    else challenges.at(-1)?.parameters.set(word.toLowerCase(), value);
  }
  return challenges;
}
