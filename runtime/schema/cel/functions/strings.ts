// Positions count code points, as Go's do.
import type { Budget } from "../budget.js";
import { fail } from "../failures.js";
import { itemsOf, type List, listOf } from "../values.js";
import { type Overload, overload } from "./overload.js";

const SPACE = /\p{White_Space}/u;
const QUOTED = '\x07\b\f\n\r\t\v\\"';
const QUOTED_AS = 'abfnrtv\\"';

function outOfRange(index: bigint): never {
  return fail(`index out of range: ${index}`);
}

function substring(text: string, start: bigint, end?: bigint): string {
  const letters = [...text];
  if (end !== undefined && start > end) fail(`invalid substring range. start: ${start}, end: ${end}`);
  for (const index of [start, end ?? start]) if (index < 0n || index > letters.length) outOfRange(index);
  return letters.slice(Number(start), Number(end ?? letters.length)).join("");
}

function search(method: "indexOf" | "lastIndexOf", text: string, part: string, from: bigint, budget: Budget): bigint {
  if (part === "") return from;
  if (from < 0n) outOfRange(from);
  // At worst the part is tried in full at each place.
  budget.spendOnText((text.length * part.length) / 100);
  const letters = [...text];
  if (from >= letters.length) return -1n;
  const found = text[method](part, letters.slice(0, Number(from)).join("").length);
  return BigInt(found < 0 ? -1 : [...text.slice(0, found)].length);
}

function lastIndexOf(text: string, part: string, budget: Budget): bigint {
  const length = BigInt([...text].length);
  if (part === "") return length;
  return length === 0n ? -1n : search("lastIndexOf", text, part, length - 1n, budget);
}

/** At most `limit` pieces, the last of which holds the rest. A negative limit is none. */
function limited(pieces: string[], separator: string, limit: bigint): string[] {
  if (limit < 0n || limit >= pieces.length) return pieces;
  const last = Number(limit) - 1;
  return last < 0 ? [] : [...pieces.slice(0, last), pieces.slice(last).join(separator)];
}

function split(text: string, separator: string, limit: bigint): List {
  return listOf(limited(separator === "" ? [...text] : text.split(separator), separator, limit));
}

function joinPaid(pieces: readonly string[], separator: string, budget: Budget): string {
  budget.spendOnText(pieces.reduce((length, piece) => length + piece.length + separator.length, 0));
  return pieces.join(separator);
}

function replace(text: string, old: string, replacement: string, count: bigint, budget: Budget): string {
  const pieces = old === "" ? ["", ...text, ""] : text.split(old);
  return joinPaid(limited(pieces, old, count < 0n ? count : count + 1n), replacement, budget);
}

function join(list: List, separator: string, budget: Budget): string {
  const pieces = itemsOf(list, budget).map((item) => (typeof item === "string" ? item : fail("join: invalid input")));
  return joinPaid(pieces, separator, budget);
}

function trim(text: string): string {
  let [start, end] = [0, text.length];
  while (start < end && SPACE.test(text.charAt(start))) start++;
  while (end > start && SPACE.test(text.charAt(end - 1))) end--;
  return text.slice(start, end);
}

export function quote(text: string): string {
  const escape = (letter: string): string =>
    QUOTED.includes(letter) ? `\\${QUOTED_AS[QUOTED.indexOf(letter)]}` : letter;
  return `"${[...text].map(escape).join("")}"`;
}

export const STRINGS: readonly Overload[] = [
  overload(".contains", ["string", "string"], (text, part) => text.includes(part)),
  overload(".startsWith", ["string", "string"], (text, part) => text.startsWith(part)),
  overload(".endsWith", ["string", "string"], (text, part) => text.endsWith(part)),
  overload(".charAt", ["string", "int"], (text, index) => [...substring(text, index)][0] ?? ""),
  overload(".indexOf", ["string", "string"], (text, part, budget) => search("indexOf", text, part, 0n, budget)),
  overload(".indexOf", ["string", "string", "int"], (...args) => search("indexOf", ...args)),
  overload(".lastIndexOf", ["string", "string"], lastIndexOf),
  overload(".lastIndexOf", ["string", "string", "int"], (...args) => search("lastIndexOf", ...args)),
  overload(".lowerAscii", ["string"], (text) => text.replace(/[A-Z]+/g, (letters) => letters.toLowerCase())),
  overload(".upperAscii", ["string"], (text) => text.replace(/[a-z]+/g, (letters) => letters.toUpperCase())),
  overload(".replace", ["string", "string", "string"], (text, old, by, budget) => replace(text, old, by, -1n, budget)),
  overload(".replace", ["string", "string", "string", "int"], replace),
  overload(".split", ["string", "string"], (text, separator) => split(text, separator, -1n)),
  overload(".split", ["string", "string", "int"], split),
  overload(".substring", ["string", "int"], (text, start) => substring(text, start)),
  overload(".substring", ["string", "int", "int"], substring),
  overload(".trim", ["string"], trim),
  overload(".join", ["list"], (list, budget) => join(list, "", budget)),
  overload(".join", ["list", "string"], join),
  overload("strings.quote", ["string"], quote),
];
