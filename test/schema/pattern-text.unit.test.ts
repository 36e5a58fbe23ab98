import { RE2JS } from "re2js";
import { expect, test } from "vitest";
import { textMatching } from "../../tooling/samples/pattern-text.js";

const first = () => 0;
function seeded(seed) {
  let state = seed;
  return (count) => {
    state = (state * 48_271) % 2_147_483_647;
    return state % count;
  };
}

test.each([
  [String.raw`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`, { minLength: 30, maxLength: 31 }],
  [String.raw`^(\d+(\.\d+)?(ms|s|m|h))+$`, { maxLength: 3 }],
  [String.raw`^$|^(?i:x)[[:upper:]][^\w\s]\p{Greek}\x{1F600}[\x{4e00}-\x{4e05}]$`, { minLength: 1 }],
  [String.raw`(?i)\A(?P<word>\Qa.*\E)\b[]a]{2,}?\z`, {}],
  ["^(aa|bbbbb)+$", { minLength: 7, maxLength: 7 }],
  ["^https?://", { minLength: 20 }],
  ["[.]json$", { minLength: 20 }],
  ["^a{,2}x{$", {}],
  ["", { minLength: 2, maxLength: 2 }],
  [`^${"(".repeat(40)}a*${")*".repeat(40)}$`, {}],
])("%s gets a text that fits %j", (pattern, limits) => {
  for (const pick of [first, seeded(1), seeded(2), seeded(3)]) {
    const text = textMatching(pattern, limits, pick);
    expect(text).toBeTypeOf("string");
    expect(RE2JS.compile(pattern).test(text), text).toBe(true);
    expect([...text].length).toBeGreaterThanOrEqual(limits.minLength ?? 0);
    expect([...text].length).toBeLessThanOrEqual(limits.maxLength ?? Infinity);
  }
});

test("the picks decide the text", () => {
  const made = (pick) => textMatching("^(get|put)-[a-z]+$", {}, pick);
  expect(made(first)).toBe("get-a");
  expect(made(seeded(7))).toBe(made(seeded(7)));
  const pick = seeded(7);
  expect(new Set(Array.from({ length: 20 }, () => made(pick))).size).toBeGreaterThan(15);
});

test.each([
  ["(?=a)", {}],
  ["a^b", {}],
  ["^a{5}$", { maxLength: 4 }],
  ["^a{5}$", { minLength: 6 }],
  ["a", { minLength: 1e9 }],
])("%s gets no text that fits %j", (pattern, limits) => {
  expect(textMatching(pattern, limits, first)).toBeUndefined();
});
