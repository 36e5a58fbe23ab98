// JSON that keeps the digits of integers past 2^53, which a JavaScript number rounds.
//
// In the *exact form* of a value each such integer is a marked string, so the other JSON helpers work on it unchanged.
// The mark is random and never leaves the process, so no user's text can be taken for one. User code never sees the form.
import { randomUUID } from "node:crypto";

const MARK = `~${randomUUID()}~`;
const MARKED = new RegExp(`"${MARK}(-?\\d+)"`, "g");
/** Strings match too, so that digits inside them are passed over. */
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const INTEGER = /^-?[1-9]\d*$/;

/** Whether any number in a parsed value may have been rounded. It allocates nothing, since most writes ask. */
export function holdsLargeInteger(value: unknown): boolean {
  if (typeof value === "number") return Math.abs(value) > Number.MAX_SAFE_INTEGER;
  if (typeof value !== "object" || value === null) return false;
  if (Array.isArray(value)) return value.some(holdsLargeInteger);
  for (const key in value) if (holdsLargeInteger((value as Record<string, unknown>)[key])) return true;
  return false;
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
