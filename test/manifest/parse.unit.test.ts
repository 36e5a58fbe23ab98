import { describe, expect, test } from "vitest";
import { decode } from "../../tooling/manifest/decode.js";
import { formatObjects, parseObjects } from "../../tooling/manifest/parse.js";

const parse = (text, warn) => parseObjects(text, "in.yaml", warn);

describe("reads YAML as kubectl does", () => {
  test.each([
    ["0755", 493],
    ["0o17", 15],
    ["0x1F", 31],
    ["1_000", 1000],
    ["1e3", 1000],
    ["089", 89],
    ["2024-01-02", "2024-01-02"],
    ["1:30", "1:30"],
    ["on", true],
    ["N", false],
    ['"on"', "on"],
    ["<<", "<<"],
    ["[<<]", ["<<"]],
  ])("%s", (text, value) => expect(parse(`a: ${text}`)).toEqual([{ a: value }]));

  test("boolean keys, with a warning that gives the line", () => {
    const warnings = [];
    expect(parse("x: 1\ny: 2\non: 3", (text) => warnings.push(text))).toEqual([{ x: 1, true: 3 }]);
    expect(warnings).toEqual([
      expect.stringMatching(/^in.yaml:2: .*Quote it: "y"/),
      expect.stringMatching(/^in.yaml:3: /),
    ]);
  });

  test("a merge overrides the keys above it, and the first source wins", () => {
    const [{ c }] = parse("a: &a {x: 1, z: 1}\nb: &b {x: 2, w: 2}\nc: {x: 0, <<: [*a, *b], z: 3}");
    expect(c).toEqual({ x: 1, w: 2, z: 3 });
  });

  test("the last of two equal keys wins", () => expect(parse("a: 1\na: 2")).toEqual([{ a: 2 }]));

  test("a flow collection at any indentation", () => {
    expect(parse("a:\n  b: [\n  1,\n2\n  ]\n  c: {\n  d: 1\n}")).toEqual([{ a: { b: [1, 2], c: { d: 1 } } }]);
  });

  test("__proto__ is a key like any other", () => {
    const [object] = parse("__proto__: {x: 1}");
    expect([Object.keys(object), object.x]).toEqual([["__proto__"], undefined]);
  });
});

test("lists, arrays, JSON streams and empty documents", () => {
  const a = { apiVersion: "v1", kind: "A" };
  expect(parse("---\n---\nkind: List\nitems: [{apiVersion: v1, kind: A}]\n---\n# nothing\n")).toEqual([a]);
  expect(parse('{"apiVersion":"v1","kind":"AList","items":[{}]}')).toEqual([a]);
  expect(parse(JSON.stringify([a, a]))).toEqual([a, a]);
  expect(parse(`${JSON.stringify(a, null, "\t")}\n${JSON.stringify(a)}\n`)).toEqual([a, a]);
});

test.each([
  ["UTF-8 with a BOM", (text) => Buffer.from(`\uFEFF${text}`)],
  ["UTF-16LE with a BOM", (text) => Buffer.from(`\uFEFF${text}`, "utf16le")],
  ["two files joined", (text) => Buffer.from(`\uFEFF# first\n\uFEFF${text}`)],
  ["UTF-16BE with a BOM", (text) => Buffer.from(`\uFEFF${text}`, "utf16le").swap16()],
])("%s and CRLF", (_, encode) => {
  expect(parse(decode(encode("a: |\r\n  é 日本\r\nb: 1\r\n"), "f"))).toEqual([{ a: "é 日本\n", b: 1 }]);
});

test("another encoding is refused", () => {
  expect(() => decode(Buffer.from("a: 1\nb: é", "latin1"), "f")).toThrow("f: not valid UTF-8. Save the file as UTF-8.");
  expect(() => parse(decode(Buffer.from("a: 1", "utf16le"), "f"))).toThrow(/UTF-8/);
});

test("limits", () => {
  const bomb = Array.from({ length: 30 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}, *a${n}]`).join("\n");
  expect(() => parse(`a0: &a0 [x]\n${bomb}`)).toThrow("expands to more than 2,000,000 values");
  expect(() => parse("a: &a [*a]")).toThrow(/in.yaml/);
  expect(() => parse(`a: ${"[".repeat(300)}${"]".repeat(300)}`)).toThrow("deeper than the limit of 256");
  expect(() => parse(`${'{"a":'.repeat(5000)}1${"}".repeat(5000)}`)).toThrow("deeper than the limit of 256");
});

test("what is written reads back the same", () => {
  const object = {
    on: "yes",
    y: ["no", "0755", "1_000", "0o17", "1e3", "0_7", "0X1F", "0B1", "-0o7", "+_1", "<<", "2024-01-02", "a\nb ", "~"],
    "<<": { n: null },
  };
  expect(parse(formatObjects([object, object]))).toEqual([object, object]);
});
