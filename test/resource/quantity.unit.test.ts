import { parseQuantity } from "kubewright";
import { expect, test } from "vitest";

test.each([
  ["1.5Gi", 1.5 * 2 ** 30],
  ["1Ei", 2 ** 60],
  ["100m", 0.1],
  ["1E", 1e18],
  ["1E3", 1000],
  ["12e-1", 1.2],
  ["+.5k", 500],
  ["-5.", -5],
  [7, 7],
])("%s is %d", (quantity, value) => expect(parseQuantity(quantity)).toBe(value));

test.each(["", "1GB", "1K", "1gi", "1 Gi", "Gi", "1e", "0x10", NaN, undefined])("%j is refused", (text) =>
  expect(() => parseQuantity(text)).toThrow("is not a quantity"),
);
