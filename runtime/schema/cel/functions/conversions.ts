import { isUtf8 } from "node:buffer";
import { celUint } from "@bufbuild/cel";
import { fail, giveUp } from "../failures.js";
import { fitsInt64, typeOf } from "../values.js";
import { fromLibrary } from "./library.js";
import { type Overload, overload } from "./overload.js";

const NUMBERS = ["int", "uint", "double"] as const;

function refuse(type: string): never {
  return fail(`type conversion error from 'string' to '${type}'`);
}

/** Undefined unless it is decimal digits, few enough that 64 bits might hold them. */
function readDigits(text: string): bigint | undefined {
  return /^\d+$/.test(text) && text.replace(/^0+/, "").length <= 20 ? BigInt(text) : undefined;
}

function readInt(text: string): bigint {
  const magnitude = readDigits(text.replace(/^[-+]/, "")) ?? refuse("int");
  const value = text.startsWith("-") ? -magnitude : magnitude;
  return fitsInt64(value) ? value : refuse("int");
}

export function readUint(text: string): bigint | undefined {
  const value = readDigits(text);
  return value !== undefined && value < 2n ** 64n ? value : undefined;
}

function readDouble(text: string): number {
  if (/^[-+]?inf(inity)?$/i.test(text)) return text.startsWith("-") ? -Infinity : Infinity;
  if (/^nan$/i.test(text)) return NaN;
  if (/^[-+]?0x|\d_\d/i.test(text)) giveUp("it reads a double in a notation of Go's");
  const isDecimal = /^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i.test(text);
  return isDecimal && Number.isFinite(Number(text)) ? Number(text) : refuse("double");
}

function readBool(text: string): boolean {
  if (/^(1|t|T|true|True|TRUE)$/.test(text)) return true;
  return /^(0|f|F|false|False|FALSE)$/.test(text) ? false : refuse("bool");
}

/** As Go's `%g`. */
export function writeDouble(value: number): string {
  if (Number.isNaN(value)) return "NaN";
  if (!Number.isFinite(value)) return value > 0 ? "+Inf" : "-Inf";
  if (Object.is(value, -0)) return "-0";
  const size = Math.abs(value);
  const isPlain = size === 0 || (size >= 1e-4 && size < 1e6);
  return isPlain ? String(value) : value.toExponential().replace(/e([-+])(\d)$/, "e$10$2");
}

export function decodeText(bytes: Uint8Array): string | undefined {
  return isUtf8(bytes) ? Buffer.from(bytes).toString() : undefined;
}

export const CONVERSIONS: readonly Overload[] = [
  ...NUMBERS.flatMap((to) => NUMBERS.map((from) => fromLibrary(to, [from]))),
  ...(["string", "bool", "bytes", "duration", "timestamp"] as const).map((type) => overload(type, [type], (it) => it)),
  overload("dyn", ["any"], (value) => value),
  overload("type", ["any"], (value) => ({ type: "type", of: typeOf(value) })),
  overload("int", ["string"], readInt),
  overload("uint", ["string"], (text) => celUint(readUint(text) ?? refuse("uint"))),
  overload("double", ["string"], readDouble),
  overload("bool", ["string"], readBool),
  overload("bytes", ["string"], (text) => Buffer.from(text)),
  overload("string", ["bool"], (value) => String(value)),
  overload("string", ["int"], (value) => String(value)),
  overload("string", ["uint"], ({ value }) => String(value)),
  overload("string", ["double"], writeDouble),
  overload(
    "string",
    ["bytes"],
    (bytes) => decodeText(bytes) ?? fail("invalid UTF-8 in bytes, cannot convert to string"),
  ),
];
