import { beforeAll, expect, test } from "vitest";
import { compile, generateCrds } from "../support/compile.js";
import { crd, readTree, writeFiles } from "../support/files.js";

const preserve = { "x-kubernetes-preserve-unknown-fields": true };
const object = (properties, rest) => ({ type: "object", properties, ...rest });
const text = { type: "string" };
const quantities = { type: "object", additionalProperties: { "x-kubernetes-int-or-string": true } };

const spec = object({
  port: { "x-kubernetes-int-or-string": true },
  maybe: { ...text, nullable: true },
  mode: { ...text, nullable: true, enum: ["a", "b", null] },
  level: { type: "integer", enum: [-1, 2] },
  json: preserve,
  open: object({ known: text }, preserve),
  openMap: { type: "object", additionalProperties: { type: "integer" }, ...preserve },
  openItems: { type: "array", items: object({ known: text }), ...preserve },
  closed: { type: "object" },
  embedded: { type: "object", "x-kubernetes-embedded-resource": true, ...preserve },
  typedEmbedded: object({ spec: object({ size: { type: "integer" } }) }, { "x-kubernetes-embedded-resource": true }),
  bounded: { type: "array", minItems: 2, maxItems: 3, items: { type: "array", maxItems: 64, items: text } },
  choice: object(
    { a: text, b: text },
    { oneOf: [{ required: ["a"] }, { required: ["b"] }], not: { required: ["a", "b"] } },
  ),
  rules: { type: "array", items: object({ weight: { type: "integer", default: 1 } }, { required: ["weight"] }) },
  limits: quantities,
  container: object(
    {
      name: text,
      resources: object({ limits: quantities }),
      ports: {
        type: "array",
        items: object(
          { containerPort: { type: "integer" }, protocol: { ...text, default: "TCP" } },
          { required: ["containerPort"] },
        ),
      },
    },
    { required: ["name"] },
  ),
  old: { ...text, description: "Deprecated: use mode. @internal", default: "*/" },
  toString: text,
});

const written = (fields) => `new Thing({ spec: { ${fields} } });`;
const ACCEPTED = [
  written('port: 1, maybe: null, mode: "a", level: -1, json: [1, { a: null }]'),
  written(
    'port: "http", maybe: undefined, open: { known: "x", more: [1] }, openMap: { a: 1 }, openItems: [{ more: 1 }]',
  ),
  written('closed: {}, bounded: [], choice: { a: "x", b: "y" }, rules: [{}]'),
  written(
    'embedded: { apiVersion: "v1", kind: "Pod", spec: { a: 1 } }, typedEmbedded: { apiVersion: "v1", kind: "X", metadata: { name: "a" } }',
  ),
  written("embedded: new Deployment({})"),
  "const weight: number | undefined = stored.spec?.rules?.map((rule): number => rule.weight)[0];",
  "const name: string = stored.metadata.name + stored.metadata.uid + stored.metadata.namespace.length;",
  "new Thing(stored); new Thing({ spec: stored.spec });",
  "const draft = {} as Draft<Stored<typeof Thing>>; draft.spec?.rules?.push({ weight: 2 }); new Thing(draft);",
  'const { container, limits } = stored.spec!; new Deployment({ spec: { selector: {}, template: { spec: { containers: [container!, { name: "a", resources: { limits } }] } } } });',
];
const REFUSED = [
  written("port: true"),
  written("port: null"),
  written("mode: null"),
  written('mode: "c"'),
  written("level: 1"),
  written("open: { known: 1 }"),
  written('openMap: { a: "1" }'),
  written("closed: { a: 1 }"),
  written("embedded: { spec: {} }"),
  written('typedEmbedded: { apiVersion: "v1", kind: "X", spec: { sise: 1 } }'),
  written("rules: [{ weihgt: 1 }]"),
  'new Thing({ kind: "Other" });',
  "stored.spec.port;",
  "stored.spec!.port = 1;",
  "const weight: number = new Thing({}).spec!.rules![0]!.weight;",
];

let errors, source;
beforeAll(async () => {
  const root = await generateCrds([crd({ spec, version: { deprecated: true, deprecationWarning: "Use v2." } })], {
    typesOnly: true,
  });
  const header = `import type { Draft, Stored } from "kubewright";
    import { Deployment } from "kubewright/kinds";
    import { Thing } from "./src/generated/example.com/v1/index.js";
    declare const stored: Stored<typeof Thing>;\n`;
  source = readTree(root)["src/generated/example.com/v1/thing.ts"];
  writeFiles(
    root,
    Object.fromEntries([...ACCEPTED, ...REFUSED].map((code, index) => [`case-${index}.ts`, header + code])),
  );
  errors = compile(root);
});

test.each(ACCEPTED.map((code, index) => [code, index]))("accepts %s", (_, index) =>
  expect(errors[`case-${index}.ts`]).toBeUndefined(),
);
test.each(REFUSED.map((code, index) => [code, index + ACCEPTED.length]))("refuses %s", (_, index) =>
  expect(errors[`case-${index}.ts`]).toHaveLength(1),
);

test("descriptions, defaults and deprecations become JSDoc, and stay text", () => {
  expect(source).toContain(
    '   * Deprecated: use mode. \\@internal\n   * @default "*\\/"\n   * @deprecated\n   */\n  readonly old?:',
  );
  expect(source).toContain(" * @deprecated Use v2.\n */\nexport class Thing");
  expect(source).not.toMatch(/\bany\b/);
});

test("nested types get short names, and repeats become one", async () => {
  const probe = object({ path: text });
  const pod = object({
    containers: { type: "array", items: object({ livenessProbe: probe, startupProbe: probe }) },
    policies: { type: "array", items: object({ a: text }) },
  });
  const root = await generateCrds([crd({ spec: object({ pod, ingress: object({ policy: object({ b: text }) }) }) })], {
    typesOnly: true,
  });
  const names = [...readTree(root)["src/generated/example.com/v1/thing.ts"].matchAll(/^export interface (\w+)/gm)].map(
    ([, name]) => name,
  );
  expect(names.slice(3)).toEqual(["ThingSpec", "Pod", "Ingress", "Container", "Policy", "IngressPolicy", "Probe"]);
});
