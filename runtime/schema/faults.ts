// What can be wrong with one value, in the server's words.
import { isObject } from "../core/json.js";
import { cutToCharacters } from "../core/text.js";
import { suggestion } from "./nearest.js";
import type { Problem } from "./problem.js";
import type { UnknownField } from "./prune.js";

export interface Fault extends Omit<Problem, "path"> {
  /** The server runs no CEL rule on an object with such an error. */
  readonly stopsRules?: true;
}

export type PlacedFault = Fault & Problem;

/** Starts the one error that a server raises only under strict field validation. */
export const UNKNOWN_FIELD = "Unknown field.";

export const REQUIRED: Fault = { severity: "error", message: "Required value", stopsRules: true };

export function typeOf(value: unknown): string {
  if (value === null) return "null";
  if (Array.isArray(value)) return "array";
  return Number.isInteger(value) && Math.abs(value as number) <= 2 ** 63 ? "integer" : typeof value;
}

/** Objects and lists are only named, as they can be large and hold anything. */
export function shown(value: unknown): string {
  if (isObject(value) || Array.isArray(value)) return `an ${typeOf(value)}`;
  if (typeof value !== "string") return String(value);
  return JSON.stringify(value.length > 80 ? `${cutToCharacters(value, 77)}...` : value);
}

export function invalid(value: unknown, why: string): Fault {
  return { severity: "error", message: `Invalid value: ${shown(value)}: ${why}` };
}

export function blocking(message: string): Fault {
  return { severity: "error", message, stopsRules: true };
}

export function wrongType(value: unknown, type: string): Fault {
  const needsQuotes = type.includes("string") && (typeof value === "boolean" || typeof value === "number");
  const hasQuotes = typeof value === "string" && /^(-?[\d.]+|true|false)$/.test(value.slice(0, 40));
  const hint = needsQuotes
    ? ". Put it in quotes."
    : hasQuotes && !/object|array/.test(type)
      ? ". Remove the quotes."
      : "";
  return { ...invalid(value, `must be of type ${type}${hint}`), stopsRules: true };
}

export function notChecked(why: string): Fault {
  return { severity: "not-checked", message: why };
}

export function unknownField({ path, candidates }: UnknownField): Problem {
  return { path, severity: "error", message: `${UNKNOWN_FIELD}${suggestion(String(path.at(-1)), candidates)}` };
}
