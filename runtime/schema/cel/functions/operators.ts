import { concatenate, contains, equals } from "../equality.js";
import { attempt, fail } from "../failures.js";
import { compare } from "../order.js";
import type { TypeName, Value } from "../values.js";
import { fromLibrary } from "./library.js";
import { type Overload, overload } from "./overload.js";

const NUMBERS = ["int", "uint", "double"] as const;
const ORDERED_PAIRS: readonly (readonly [TypeName, TypeName])[] = [
  ...NUMBERS.flatMap((left) => NUMBERS.map((right) => [left, right] as const)),
  ...(["string", "bytes", "bool", "duration", "timestamp"] as const).map((type) => [type, type] as const),
];

function ordering(name: string, holds: (sign: number) => boolean): Overload[] {
  const run = (a: Value, b: Value): boolean => {
    const sign = compare(a, b);
    return Number.isNaN(sign) ? fail("NaN values cannot be ordered") : holds(sign);
  };
  return ORDERED_PAIRS.map((pair) => overload(name, pair, run));
}

function countCodePoints(text: string): number {
  return text.length - (text.match(/[\u{10000}-\u{10ffff}]/gu)?.length ?? 0);
}

export const OPERATORS: readonly Overload[] = [
  overload("!_", ["bool"], (value) => !value),
  overload("_==_", ["any", "any"], equals),
  // To the server, values that it fails to compare are unequal.
  overload("_!=_", ["any", "any"], (a, b, budget) => attempt(() => equals(a, b, budget)) !== true),
  ...ordering("_<_", (sign) => sign < 0),
  ...ordering("_<=_", (sign) => sign <= 0),
  ...ordering("_>_", (sign) => sign > 0),
  ...ordering("_>=_", (sign) => sign >= 0),
  overload("@in", ["any", "list"], (item, list, budget) => contains(list, item, budget)),
  overload("@in", ["any", "map"], (key, map) => map.find(key) !== undefined),

  ...["_+_", "_-_", "_*_", "_/_"].flatMap((name) => NUMBERS.map((type) => fromLibrary(name, [type, type]))),
  fromLibrary("_%_", ["int", "int"]),
  fromLibrary("_%_", ["uint", "uint"]),
  fromLibrary("-_", ["int"]),
  fromLibrary("-_", ["double"]),
  overload("_+_", ["string", "string"], (a, b) => a + b),
  overload("_+_", ["bytes", "bytes"], (a, b) => Buffer.concat([a, b])),
  overload("_+_", ["list", "list"], concatenate),

  ...["size", ".size"].flatMap((name) => [
    overload(name, ["string"], (text) => BigInt(countCodePoints(text))),
    overload(name, ["bytes"], (bytes) => BigInt(bytes.length)),
    overload(name, ["list"], (list) => BigInt(list.size)),
    overload(name, ["map"], (map) => BigInt(map.keys().length)),
  ]),
];
