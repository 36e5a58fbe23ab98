// Quantities, exactly. How the server happens to hold one shows in `isInteger` and `asApproximateFloat`, so we follow it.
import { fail, giveUp } from "../failures.js";
import { compareQuantities, digitsAt } from "../order.js";
import { fitsInt64, type Quantity } from "../values.js";
import { type Overload, overload } from "./overload.js";

const QUANTITY = /^([-+]?)(\d*)(?:\.(\d*))?(?:([KMGTPE])i|([numkMGTPE])|[eE]([-+]?\d+))?$/;
const DECIMAL_PREFIXES = "num kMGTPE";
const BINARY_PREFIXES = " KMGTPE";
const NANO = -9;
const LARGEST_BINARY = 2n ** 63n - 1n;
/** For both the length of the text and the exponent. */
const LONGEST = 300;

function quantityOf(digits: bigint, exponent: number, isCompact: boolean): Quantity {
  return { type: "quantity", digits, exponent, isCompact, isComputed: false };
}

/** Rounds a positive amount up to whole nanos. */
function inNanos(digits: bigint, exponent: number): bigint {
  if (exponent >= NANO) return digits * 10n ** BigInt(exponent - NANO);
  const divisor = 10n ** BigInt(NANO - exponent);
  return (digits + divisor - 1n) / divisor;
}

function readQuantity(text: string): Quantity | undefined {
  const match = text === "" ? null : QUANTITY.exec(text);
  if (!match) return undefined;
  const [, signText, written = "", fraction = "", binary, decimal, power = "0"] = match;
  if (text.length > LONGEST || Math.abs(Number(power)) > LONGEST) giveUp("it reads a quantity of extreme size");
  const sign = signText === "-" ? -1n : 1n;
  const whole = written.replace(/^0+/, "") || "0";
  const binaryRank = BINARY_PREFIXES.indexOf(binary ?? " ");
  const digits = BigInt(whole + fraction) * 1024n ** BigInt(binaryRank);
  const exponent = (decimal ? 3 * DECIMAL_PREFIXES.indexOf(decimal) + NANO : Number(power)) - fraction.length;

  const hasFewDigits = binary
    ? fraction === "" && whole.length + 3 * binaryRank <= 14
    : (whole + fraction).length <= 18;
  if (hasFewDigits && exponent >= NANO && fitsInt64(digits)) return quantityOf(sign * digits, exponent, true);
  if (written + fraction === "") return undefined;
  if (digits === 0n) return quantityOf(0n, exponent, false);
  const nanos = inNanos(digits, exponent);
  const isCapped = binary !== undefined && nanos > inNanos(LARGEST_BINARY, 0);
  return isCapped ? quantityOf(sign * LARGEST_BINARY, 0, false) : quantityOf(sign * nanos, NANO, false);
}

function add(a: Quantity, b: Quantity, sign: 1n | -1n): Quantity {
  const areCompact = a.isCompact && b.isCompact;
  if (areCompact && b.digits === 0n) return { ...a, isComputed: true };
  if (areCompact && a.digits === 0n) return { ...b, digits: sign * b.digits, isComputed: true };
  const exponent = Math.min(a.exponent, b.exponent);
  const [left, right] = [digitsAt(a, exponent), sign * digitsAt(b, exponent)];
  const isCompact = areCompact && [left, right, left + right].every(fitsInt64);
  return { ...quantityOf(left + right, exponent, isCompact), isComputed: true };
}

function integerIn(quantity: Quantity): bigint | undefined {
  if (!quantity.isCompact || quantity.exponent < 0) return undefined;
  const value = digitsAt(quantity, 0);
  return fitsInt64(value) ? value : undefined;
}

/** Rounded as Go's `math.Pow10` is. */
function powerOfTen(exponent: number): number {
  const rest = Math.abs(exponent) % 32;
  return exponent < 0
    ? Number(`1e${exponent + rest}`) / Number(`1e${rest}`)
    : Number(`1e${exponent - rest}`) * Number(`1e${rest}`);
}

export const QUANTITIES: readonly Overload[] = [
  overload("quantity", ["string"], (text) => readQuantity(text) ?? fail("quantities must be such as 500m or 1.5Gi")),
  overload("isQuantity", ["string"], (text) => readQuantity(text) !== undefined),
  overload("sign", ["quantity"], ({ digits }) => BigInt(Math.sign(Number(digits)))),
  overload(".isGreaterThan", ["quantity", "quantity"], (a, b) => compareQuantities(a, b) > 0),
  overload(".isLessThan", ["quantity", "quantity"], (a, b) => compareQuantities(a, b) < 0),
  overload(".compareTo", ["quantity", "quantity"], (a, b) => BigInt(compareQuantities(a, b))),
  overload(".isInteger", ["quantity"], (quantity) => integerIn(quantity) !== undefined),
  overload(".asInteger", ["quantity"], (quantity) => integerIn(quantity) ?? fail("cannot convert value to integer")),
  overload(".asApproximateFloat", ["quantity"], ({ digits, exponent }) => Number(digits) * powerOfTen(exponent)),
  overload(".add", ["quantity", "quantity"], (a, b) => add(a, b, 1n)),
  overload(".add", ["quantity", "int"], (a, b) => add(a, quantityOf(b, 0, true), 1n)),
  overload(".sub", ["quantity", "quantity"], (a, b) => add(a, b, -1n)),
  overload(".sub", ["quantity", "int"], (a, b) => add(a, quantityOf(b, 0, true), -1n)),
];
