import { giveUp } from "./failures.js";
import { is, numberIn, type Quantity, type Semver, typeOf, type Value } from "./values.js";

/** -1, 0 or 1. */
function signOf<T extends bigint | number | string>(a: T, b: T): number {
  if (a === b) return 0;
  return a < b ? -1 : 1;
}

/** The order of `<`, with text by code point. NaN if either is NaN. */
export function compare(a: Value, b: Value): number {
  const [left, right] = [numberIn(a), numberIn(b)];
  if (typeof left === "bigint" && typeof right === "bigint") return signOf(left, right);
  if (left !== undefined && right !== undefined) {
    return Number.isNaN(left) || Number.isNaN(right) ? NaN : signOf(Number(left), Number(right));
  }
  if (is(a, "string") && is(b, "string")) return Buffer.compare(Buffer.from(a), Buffer.from(b));
  if (is(a, "bytes") && is(b, "bytes")) return Buffer.compare(a, b);
  if (is(a, "bool") && is(b, "bool")) return Number(a) - Number(b);
  if (is(a, "duration") && is(b, "duration")) return signOf(a.nanos, b.nanos);
  if (is(a, "timestamp") && is(b, "timestamp")) return signOf(a.nanos, b.nanos);
  return giveUp(`it orders a value of type ${typeOf(a)} and one of type ${typeOf(b)}`);
}

/** The digits of a quantity, for an exponent no greater than its own. */
export function digitsAt(quantity: Quantity, exponent: number): bigint {
  return quantity.digits * 10n ** BigInt(quantity.exponent - exponent);
}

export function compareQuantities(a: Quantity, b: Quantity): number {
  const exponent = Math.min(a.exponent, b.exponent);
  return signOf(digitsAt(a, exponent), digitsAt(b, exponent));
}

function compareParts(a: readonly (bigint | string)[], b: readonly (bigint | string)[]): number {
  for (const [index, left] of a.entries()) {
    const right = b[index];
    if (right === undefined) break;
    if (typeof left !== typeof right) return typeof left === "bigint" ? -1 : 1;
    if (left !== right) return signOf(left, right);
  }
  return signOf(a.length, b.length);
}

export function compareVersions(a: Semver, b: Semver): number {
  const finality = Number(a.prerelease.length === 0) - Number(b.prerelease.length === 0);
  return compareParts(a.release, b.release) || finality || compareParts(a.prerelease, b.prerelease);
}
