import { join } from "node:path";
import { expect, test } from "vitest";
import { readCrd } from "../../generator/crd/read-crd.js";
import { sampleOf } from "../../generator/crd/sample.js";
import { crd, kubewright, scratch } from "../support/files.js";

function sample(spec) {
  const model = readCrd(crd({ spec }), "f", expect.unreachable);
  return sampleOf(model, model.versions[0]);
}
const requiring = (properties, more) => ({ type: "object", properties, required: Object.keys(properties), ...more });
const ruled = (properties, ...rules) => ({
  type: "object",
  properties,
  "x-kubernetes-validations": rules.map((rule) => ({ rule })),
});
const text = { type: "string" };

test("a sample holds only what is needed, and no doubt if it passes", async () => {
  const spec = requiring({
    url: { type: "string", pattern: "^https?://" },
    code: { type: "string", pattern: "^[A-Z]{7}$" },
    port: { type: "integer", minimum: 1024 },
    list: { type: "array", minItems: 1, items: { type: "string", enum: ["", "x"] } },
    met: ruled({ a: text }, "!has(self.a)"),
    mended: ruled({ a: text, b: text, c: text }, "has(self.a) ? false : has(self.c) || has(self.b)"),
    defaulted: { type: "string", default: "d" },
  });
  const { object, doubts } = await sample({ ...spec, properties: { ...spec.properties, optional: text } });
  expect(object.spec).toEqual({
    url: "https://example.com",
    code: "AAAAAAA",
    port: 1024,
    list: ["x"],
    met: {},
    mended: { c: "example" },
  });
  expect(doubts).toEqual([]);
});

test("a sample meets what it can, and lists the fields that it cannot", async () => {
  const { object, doubts } = await sample(
    requiring({
      never: ruled({ a: text }, "has(self.a) && !has(self.a)"),
      code: { type: "string", pattern: "^[A-Z]{7}$", maxLength: 20, minLength: 8 },
      unknown: ruled({}, "self.unheardOf()"),
      mended: ruled({ a: text }, "has(self.a)"),
    }),
  );
  expect(object.spec).toEqual({ never: {}, code: "FILL-ME-IN", unknown: {}, mended: { a: "example" } });
  expect(doubts).toEqual([
    expect.stringMatching(/^spec.code: .*should match '\^\[A-Z]/),
    expect.stringMatching(/^spec.never: .*failed rule: has\(self.a\) && /),
    expect.stringMatching(/^spec.unknown: Not checked.*unheardOf/),
  ]);
});

test("a null keyword is no keyword, and one of the wrong type is a doubt", async () => {
  const withNulls = await sample(requiring({ a: { ...text, maxLength: null } }, { allOf: null }));
  expect(withNulls).toMatchObject({ object: { spec: { a: "example" } }, doubts: [] });
  const malformed = await sample(requiring({ a: { ...text, format: 5 } }, { allOf: {} }));
  expect(malformed.object.spec).toEqual({ a: "example" });
  expect(malformed.doubts).toEqual([expect.stringMatching(/refuse the CRD.*(allOf|format)/)]);
});

test("generate loads CEL only to write a sample that meets a rule", async () => {
  const hook = `export const resolve = (name, context, next) => {
    if (name === "@bufbuild/cel") throw new Error("CEL was loaded");
    return next(name, context);
  };`;
  const source = ruled({ a: text }, "has(self.a)");
  const root = scratch({
    "hook.mjs": hook,
    "register.mjs": `import { register } from "node:module"; register("./hook.mjs", import.meta.url);`,
    "unmet.json": JSON.stringify(crd({ kind: "Unmet", spec: { type: "object", properties: { source } } })),
    "met.json": JSON.stringify(crd({ kind: "Met", spec: source })),
    "owned.json": JSON.stringify(crd({ kind: "Owned", spec: source })),
    "src/controllers/owned.ts": "",
  });
  const env = { NODE_OPTIONS: `--import=${join(root, "register.mjs")}` };
  expect(await kubewright(root, ["generate", "unmet.json", "owned.json"], { env })).toMatchObject({ code: 0 });
  expect((await kubewright(root, ["generate", "met.json"], { env })).stderr).toContain("CEL was loaded");
});
