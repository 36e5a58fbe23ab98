import { expect, test } from "vitest";
import { SecretValues } from "../../generator/preview/secret-values.js";

const password = "p@ss w!rd~";

test.each([
  ["encodeURIComponent", encodeURIComponent(password)],
  ["encodeURI", encodeURI(password)],
  ["a form", new URLSearchParams({ v: password }).toString().slice("v=".length)],
])("a Secret's value is hidden when escaped by %s", (_how, escaped) => {
  const values = new SecretValues();
  values.noteExchange(
    { method: "GET", path: "/api/v1/namespaces/shop/secrets/db" },
    { status: 200, text: JSON.stringify({ data: { password: btoa(password) } }) },
  );
  expect(values.hiddenIn(`db://me:${escaped}@host`)).toBe("db://me:(hidden)@host");
});
