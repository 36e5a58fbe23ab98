import fc from "fast-check";
import { expect, test } from "vitest";
import { compile, generateCrds } from "../support/compile.js";
import { crd, writeFiles } from "../support/files.js";

const NASTY = [
  "",
  "__proto__",
  "constructor",
  "toString",
  "valueOf",
  "$ref",
  "$id",
  "length",
  "[k: string]",
  "*/",
  "/*",
  '"',
  "\\",
  "\n",
  "\r",
  "\u2028",
  "`${x}`",
  "{{x}}",
  "1a",
  "a-b",
  "aB",
  "AB",
  "日本",
  "spec",
  "status",
  "metadata",
  "kind",
  "conditions",
  "Object",
  "kw",
  "class",
  "@ts-ignore",
  " * ",
  "\n */\n",
  "\nd1?: {\n",
  "$&",
  "\0",
];
const anyText = fc.oneof(
  { weight: 3, arbitrary: fc.constantFrom(...NASTY) },
  fc.array(fc.constantFrom(...NASTY), { maxLength: 4 }).map((parts) => parts.join("")),
  fc.string({ unit: "binary", maxLength: 8 }),
);

/** Each node is a structural schema with a value that it accepts. */
const { node, object } = fc.letrec((tie) => ({
  scalar: fc.oneof(
    anyText.map((value) => ({ schema: { type: "string" }, value })),
    fc
      .array(anyText, { minLength: 1, maxLength: 3 })
      .map((values) => ({ schema: { type: "string", enum: values }, value: values[0] })),
    fc.integer().map((value) => ({ schema: { type: "integer", enum: [value] }, value })),
    fc.constant({ schema: { type: "number" }, value: 0.5 }),
    fc.constant({ schema: { type: "boolean" }, value: true }),
    fc.constant({ schema: { "x-kubernetes-int-or-string": true }, value: 1 }),
    fc.constant({ schema: { "x-kubernetes-preserve-unknown-fields": true }, value: [{}] }),
  ),
  array: tie("node").map(({ schema, value }) => ({ schema: { type: "array", items: schema }, value: [value] })),
  map: tie("node").map(({ schema, value }) => ({
    schema: { type: "object", additionalProperties: schema },
    value: { key: value },
  })),
  object: fc
    .tuple(
      fc.uniqueArray(fc.tuple(anyText, tie("node"), fc.boolean(), fc.boolean()), {
        selector: ([key]) => key,
        maxLength: 5,
      }),
      fc.boolean(),
      fc.boolean(),
    )
    .map(([all, open, embedded]) => {
      const fields = all.filter(([key]) => !embedded || !["kind", "metadata"].includes(key));
      const given = fields
        .filter(([, , required, present]) => required || present)
        .map(([key, { value }]) => [key, value]);
      const schema = {
        type: "object",
        properties: Object.fromEntries(fields.map(([key, { schema }]) => [key, schema])),
        required: fields.filter(([, , required]) => required).map(([key]) => key),
        "x-kubernetes-preserve-unknown-fields": open || undefined,
        "x-kubernetes-embedded-resource": embedded,
      };
      return {
        schema,
        value: Object.fromEntries([
          ...given,
          ...(embedded
            ? [
                ["apiVersion", "v1"],
                ["kind", "Pod"],
              ]
            : []),
        ]),
      };
    }),
  node: fc
    .tuple(
      fc.oneof({ maxDepth: 4, depthIdentifier: "schema" }, tie("scalar"), tie("array"), tie("map"), {
        weight: 3,
        arbitrary: tie("object"),
      }),
      anyText,
      fc.boolean(),
      fc.boolean(),
    )
    .map(([{ schema, value }, description, nullable, defaulted]) => ({
      schema: { ...schema, description, nullable, default: defaulted ? value : undefined },
      value,
    })),
}));

const KINDS = [
  "Thing",
  "thing-x",
  "Object",
  "Promise",
  "class",
  "Index",
  "Kw",
  "Resource",
  "Stored",
  "Error",
  "Test",
  "Condition",
  "Ctx",
  "URL",
];

test("any structural schema, with any names and descriptions, gives code that compiles and takes a valid value", async () => {
  const cases = fc.sample(fc.tuple(fc.constantFrom(...KINDS), object, node, node, fc.boolean()), {
    seed: 20261225,
    numRuns: 150,
  });
  const crds = cases.map(([kind, top, spec, status, subresource], index) => {
    const properties = { ...top.schema.properties, spec: spec.schema, status: status.schema };
    const root = { ...top.schema, required: [], "x-kubernetes-embedded-resource": undefined, properties };
    return crd({
      kind,
      group: `g${index}.example.com`,
      root,
      version: { subresources: subresource ? { status: {} } : {} },
    });
  });
  const root = await generateCrds(crds);
  const uses = cases.map(([kind, , spec], index) => {
    const name = kind.replace(/(?:^|-)(.)/g, (_, letter) => letter.toUpperCase());
    return `import { ${name} as K${index} } from "./src/generated/g${index}.example.com/v1/index.js";\nnew K${index}({ spec: ${JSON.stringify(spec.value)} });`;
  });
  writeFiles(root, Object.fromEntries(uses.map((code, index) => [`use-${index}.ts`, code])));
  expect(compile(root)).toEqual({});
});
