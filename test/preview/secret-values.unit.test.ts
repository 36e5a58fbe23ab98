import { expect, test } from "vitest";
import { SecretValues } from "../../tooling/simulation/secret-values.js";

const password = "p@ss w!rd~";

function valuesOf(value) {
  const values = new SecretValues();
  values.noteExchange(
    { method: "GET", path: "/api/v1/namespaces/shop/secrets/db" },
    { status: 200, text: JSON.stringify({ data: { password: Buffer.from(value).toString("base64") } }) },
  );
  return values;
}

test.each([
  ["encodeURIComponent", encodeURIComponent(password)],
  ["encodeURI", encodeURI(password)],
  ["a form", new URLSearchParams({ v: password }).toString().slice("v=".length)],
])("a Secret's value is hidden when escaped by %s", (_how, escaped) => {
  expect(valuesOf(password).hiddenIn(`db://me:${escaped}@host`)).toBe("db://me:(hidden)@host");
});

const binary = Buffer.from([0xff, 0xfe, 0x80, 0x01, 0xc3, 0x28]);

test.each([
  ["binary data in base64", binary, binary.toString("base64")],
  ["binary data in hex", binary, binary.toString("hex")],
  ["text beyond ASCII, as atob gives it", "pässwört", atob(Buffer.from("pässwört").toString("base64"))],
])("%s is hidden", (_what, value, text) => {
  expect(valuesOf(value).hiddenIn(`key=${text}`)).toBe("key=(hidden)");
});

test("a value of several lines is hidden when it is indented", () => {
  const key = "first-line\r\nsecond-line\r\n";
  expect(valuesOf(key).hiddenIn("key: |\n  first-line\n  second-line\n")).toBe("key: |\n  (hidden)\n  (hidden)\n");
});

test("the part of a value that JSON.parse quotes is hidden, and that of other text is not", () => {
  const value = '{"user": "somebody", "password": hunter2hunter2hunter2}';
  const complaintAbout = (text) => {
    try {
      return JSON.parse(text);
    } catch (error) {
      return error.message;
    }
  };
  expect(complaintAbout(value)).toContain("hunter2");
  expect(valuesOf(value).hiddenIn(complaintAbout(value))).not.toContain("hunter2");
  expect(valuesOf(value).hiddenIn(complaintAbout("plain"))).toContain("plain");
});
