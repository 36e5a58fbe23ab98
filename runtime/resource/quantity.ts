import { TerminalError } from "../core/errors.js";

const QUANTITY = /^([-+]?(?:\d+\.?\d*|\.\d+))(?:([KMGTPE])i|([numkMGTPE])|[eE]([-+]?\d{1,3}))?$/;
const BINARY_PREFIXES = "KMGTPE";
const DECIMAL_EXPONENTS: Readonly<Record<string, number>> = {
  n: -9,
  u: -6,
  m: -3,
  k: 3,
  M: 6,
  G: 9,
  T: 12,
  P: 15,
  E: 18,
};

/** The number that a quantity such as `1.5Gi` or `250m` stands for, to about 15 digits. Other text is a `TerminalError`. */
export function parseQuantity(quantity: string | number): number {
  const [, digits, binary, decimal, exponent = "0"] = QUANTITY.exec(String(quantity)) ?? [];
  if (digits === undefined) {
    throw new TerminalError(`${JSON.stringify(quantity)} is not a quantity. Write one such as 500m, 2 or 1.5Gi.`);
  }
  if (binary) return Number(digits) * 1024 ** (BINARY_PREFIXES.indexOf(binary) + 1);
  // Parsed as one number, so that 100m is exactly 0.1.
  return Number(`${digits}e${decimal ? DECIMAL_EXPONENTS[decimal] : exponent}`);
}
