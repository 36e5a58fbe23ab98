import { join } from "node:path";
import { expect, test } from "vitest";
import { generate } from "../../generator/project/generate.js";
import { quiet } from "../support/compile.js";
import { crd, kubewright, readTree, scratch } from "../support/files.js";

const edited = (edit) => {
  const copy = crd();
  edit(copy);
  return JSON.stringify(copy);
};
const withSpec = (spec) => JSON.stringify(crd({ spec }));
const nested = (depth) => (depth === 0 ? { type: "string" } : { type: "array", items: nested(depth - 1) });

test.each([
  ["broken YAML", "a: 1\nb: c: d\n", /in.yaml:2: not valid YAML or JSON: .*"b: c: d"\. Check the indentation/],
  ["an open bracket", "a: [1,\nb: 2\nc: 3\n", /in.yaml:2: not valid YAML/],
  [
    "a Helm block",
    "{{- if .Values.crds }}\nkind: CustomResourceDefinition\n{{- end }}\n",
    /in.yaml:1: .*\.Values\.crds.*helm template/,
  ],
  [
    "a Helm value",
    "kind: CustomResourceDefinition\nmetadata:\n  name: {{ .Values.name }}\n",
    /in.yaml:3: .*helm template/,
  ],
  [
    "a quoted Helm value",
    edited((it) => {
      it.spec.group = "{{ .Values.group }}";
    }),
    /spec.group is "\{\{ .Values.group \}\}".*helm template/,
  ],
  [
    "v1beta1",
    edited((it) => {
      it.apiVersion += "beta1";
    }),
    /in.yaml \(things.example.com\): apiVersion is "apiextensions.k8s.io\/v1beta1".*newer release/,
  ],
  [
    "no schema",
    edited((it) => delete it.spec.versions[0].schema),
    /spec.versions\[0\].schema.openAPIV3Schema is missing. Add the schema of v1/,
  ],
  [
    "an unknown type",
    withSpec({ type: "object", properties: { a: { type: "int" } } }),
    /properties.spec.properties.a.type is "int". Use one of object/,
  ],
  ["no type", withSpec({ description: "x" }), /properties.spec.type is missing/],
  ["$ref", withSpec({ $ref: "#/x" }), /CRDs cannot use \$ref/],
  ["an array with no items", withSpec({ type: "array" }), /properties.spec.items is missing/],
  [
    "a boolean in required",
    withSpec({ type: "object", required: [true] }),
    /required\[0\] is true.*put the value in quotes/,
  ],
  [
    "a default of the wrong type",
    withSpec({ type: "string", default: false }),
    /default is false.*put the value in quotes/,
  ],
  ["too deep", withSpec(nested(70)), /deeper than the limit of 64 levels/],
  ["no CRD", "apiVersion: v1\nkind: Namespace\n", /No CustomResourceDefinition in .*in.yaml/],
  [
    "an escaping group",
    edited((it) => {
      it.spec.group = "../../etc";
    }),
    /spec.group is "..\/..\/etc". Use a lower-case domain/,
  ],
  [
    "an escaping version",
    edited((it) => {
      it.spec.versions[0].name = "../x";
    }),
    /versions\[0\].name is "..\/x"/,
  ],
  [
    "an escaping kind",
    edited((it) => {
      it.spec.names.kind = "../X";
    }),
    /names.kind is "..\/X"/,
  ],
  [
    "one CRD twice",
    `${withSpec({ type: "string" })}\n${withSpec({ type: "integer" })}`,
    /defined differently.*spec.type is "string" in one, and "integer" in the other. Keep one/,
  ],
  ["one kind twice", JSON.stringify([crd(), crd({ plural: "others" })]), /both have the kind Thing/],
])("%s is refused, and nothing is written", async (_, text, message) => {
  const root = scratch({
    "a-good.json": JSON.stringify(message.source.startsWith("No Cus") ? {} : crd({ kind: "Good" })),
    "in.yaml": text,
  });
  const before = readTree(root);
  await expect(generate({ root: join(root, "out"), inputs: [root], reporter: quiet })).rejects.toThrow(message);
  expect(readTree(root)).toEqual(before);
});

test("the command exits with 1 and shows no stack", async () => {
  const root = scratch({ "in.yaml": "a: b: c" });
  for (const input of ["in.yaml", "absent.yaml"]) {
    const { code, stderr } = await kubewright(root, ["generate", input]);
    expect(code).toBe(1);
    expect(stderr).toMatch(new RegExp(`^error: ${input}:[^\n]*\n$`));
  }
});

test("an enum value that YAML turned into a boolean gets a warning", async () => {
  const warnings = [];
  const root = scratch({ "in.json": withSpec({ type: "string", enum: [true, "auto"] }) });
  await generate({
    root,
    inputs: [root],
    typesOnly: true,
    reporter: { ...quiet, warn: (text) => warnings.push(text) },
  });
  expect(warnings).toEqual([expect.stringMatching(/enum holds true, which no string can match.*quotes/)]);
});

test.each([
  [[true, true], [/spec\.versions has 2 storage versions.*exactly one/]],
  [[false, false], [/spec\.versions has 0 storage versions.*exactly one/]],
  [[false, true], []],
])("versions whose storage is %j get a warning unless just one is stored", async (flags, expected) => {
  const text = edited(({ spec }) => {
    spec.versions = flags.map((storage, index) => ({ ...spec.versions[0], name: `v${index + 1}`, storage }));
  });
  const root = scratch({ "in.json": text });
  const warnings = [];
  const reporter = { ...quiet, warn: (warning) => warnings.push(warning) };
  await generate({ root, inputs: [join(root, "in.json")], typesOnly: true, reporter });
  expect(warnings).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
});
