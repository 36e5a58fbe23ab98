import fc from "fast-check";
import { expect, test } from "vitest";
import { parseExact, roundedCopy, stringifyExact } from "../../runtime/core/exact-json.js";
import { originsIn, restoreDigits } from "../../runtime/core/restore-digits.js";

// A and B round to one number, and C to another.
const [A, B, C] = ["9007199254740993", "9007199254740992", "-9223372036854775807"];

function edited(text, change) {
  const draft = JSON.parse(text);
  const origins = originsIn(draft);
  change(draft);
  return stringifyExact(restoreDigits("Thing a", draft, parseExact(text), origins));
}

test("any int64 survives beside any other JSON, and text stays text", () => {
  const int64 = fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n });
  fc.assert(
    fc.property(int64, fc.json(), fc.string(), (integer, json, noise) => {
      const text = `[${JSON.stringify(`${noise}\\":${integer},`)},${integer},${json},"${integer}"]`;
      expect(stringifyExact(parseExact(text))).toBe(text);
      expect(roundedCopy(parseExact(text))).toEqual(JSON.parse(text));
    }),
  );
});

test("a string of megabytes is passed over", () => {
  const text = `[${JSON.stringify('x"'.repeat(750_000))},${A}]`;
  expect(stringifyExact(parseExact(text)) === text).toBe(true);
});

test.each([
  ["fields that round alike", `{"a":${A},"b":${B}}`, (it) => Object.assign(it, { c: 1 }), `{"a":${A},"b":${B},"c":1}`],
  ["a copy in a new field", `{"a":${C}}`, (it) => Object.assign(it, { b: it.a }), `{"a":${C},"b":${C}}`],
  ["a new number", `{"a":${A}}`, (it) => Object.assign(it, { a: 1e18 }), `{"a":1000000000000000000}`],
  ["numbers that shift", `[1,${A},${C}]`, (it) => it.shift(), `[${A},${C}]`],
  ["a list that grows", `[${A},${B}]`, (it) => it.push(1), `[${A},${B},1]`],
  ["items that move", `[{"i":${A}},{"i":${B}}]`, (it) => it.reverse().push(1), `[{"i":${B}},{"i":${A}},1]`],
  ["an item that takes another's place", `[{"i":${A}},{"i":${B}}]`, (it) => it.shift(), `[{"i":${B}}]`],
  [
    "a copy of a named item",
    `[{"name":"a","i":${A}},{"name":"b","i":${B}}]`,
    (it) => it.splice(0, 2, { ...it[1], x: 1 }),
    `[{"name":"b","i":${B},"x":1}]`,
  ],
  [
    "a key called __proto__",
    `{"__proto__":{"a":${A}}}`,
    (it) => Object.assign(it, { b: 1 }),
    `{"__proto__":{"a":${A}},"b":1}`,
  ],
])("digits are restored: %s", (_, text, change, expected) => expect(edited(text, change)).toBe(expected));

test.each([
  ["numbers that shift", `{"ids":[${A},${B}]}`, (it) => it.ids.shift(), "ids[0]"],
  ["a copy of an item", `[{"i":${A}},{"i":${B}}]`, (it) => it.splice(0, 2, { ...it[1] }), "[0].i"],
  ["a copy in a new field", `{"a":${A},"b":${B}}`, (it) => Object.assign(it, { c: it.a }), "c"],
])("digits that cannot be known are refused: %s", (_, text, change, path) => {
  expect(() => edited(text, change)).toThrow(`Thing a was not written: the digits of ${path} cannot be known`);
});
