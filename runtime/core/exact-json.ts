// JSON that keeps the digits of integers past 2^53, which a JavaScript number rounds.
//
// In the *exact form* of a value each such integer is a marked string, so the other JSON helpers work on it unchanged.
// The mark is random and never leaves the process, so no user's text can be taken for one. User code never sees the form.
import { randomUUID } from "node:crypto";
import { TerminalError } from "./errors.js";
import { formatPath } from "./json.js";

const MARK = `~${randomUUID()}~`;
const MARKED = new RegExp(`"${MARK}(-?\\d+)"`, "g");
/** Strings match too, so that digits inside them are passed over. */
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const INTEGER = /^-?[1-9]\d*$/;
/** Past this, the server has only floating-point numbers too. */
const INT64_LIMIT = 2 ** 63;

/** Whether any number in a parsed value may have been rounded. It allocates nothing, since most writes ask. */
export function holdsLargeInteger(value: unknown): boolean {
  if (typeof value === "number") return Math.abs(value) > Number.MAX_SAFE_INTEGER;
  if (typeof value !== "object" || value === null) return false;
  if (Array.isArray(value)) return value.some(holdsLargeInteger);
  for (const key in value) if (holdsLargeInteger((value as Record<string, unknown>)[key])) return true;
  return false;
}

/** Throws if a value in either form holds an integer whose digits are not known. `name` describes its object. */
export function assertNotRounded(name: string, value: unknown, path: readonly (string | number)[] = []): void {
  if (!holdsLargeInteger(value)) return;
  if (typeof value === "object") {
    for (const [key, item] of Object.entries(value ?? {})) {
      assertNotRounded(name, item, [...path, Array.isArray(value) ? Number(key) : key]);
    }
  } else if (Math.abs(value as number) <= INT64_LIMIT && !isSchemaBound(path)) {
    throw new TerminalError(
      `${name} was not written: ${formatPath(path)} is an integer past 2^53, which JavaScript may have rounded. ` +
        "Use a smaller number, make the field a string, or give client.request the body as text.",
    );
  }
}

/** The server holds these as floating-point numbers, so it rounds them just as JavaScript does. */
function isSchemaBound(path: readonly (string | number)[]): boolean {
  return path.includes("openAPIV3Schema") && ["maximum", "minimum", "multipleOf"].includes(String(path.at(-1)));
}

/** Parses into the exact form. */
export function parseExact(text: string): unknown {
  const marked = text.replace(STRING_OR_NUMBER, (token) =>
    INTEGER.test(token) && !Number.isSafeInteger(Number(token)) ? `"${MARK}${token}"` : token,
  );
  return JSON.parse(marked);
}

/** `JSON.stringify` for a value in either form. */
export function stringifyExact(value: unknown): string {
  const text = JSON.stringify(value) as string | undefined;
  return text?.includes(MARK) ? text.replace(MARKED, "$1") : (text as string);
}

/** A mutable copy of a value in the exact form, as `JSON.parse` would have read it. */
export function roundedCopy<T>(exact: T): T {
  return JSON.parse(stringifyExact(exact)) as T;
}

/** The number that a large integer of the exact form rounds to. Undefined for anything else. */
export function roundingOf(exact: unknown): number | undefined {
  return typeof exact === "string" && exact.startsWith(MARK) ? Number(exact.slice(MARK.length)) : undefined;
}
