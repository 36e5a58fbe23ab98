// Writes `kubewright/kinds` from client-node's models.
import { writeFileSync } from "node:fs";
import { docComment, propertyKey } from "../generator/emit/text.js";
import { STANDARD_CONDITION_FIELDS } from "../runtime/resource/conditions.js";
import { DEFAULTED, QUANTITIES, RENAMED } from "./builtin-kinds.js";
import { type BuiltinKind, type Model, type ModelField, readBuiltinKinds, readModel } from "./client-node-models.js";

/** Types that the runtime declares itself. */
const SHARED: Readonly<Record<string, string>> = {
  V1ObjectMeta: "ObjectMeta",
  V1LabelSelector: "LabelSelector",
  IntOrString: "IntOrString",
  Date: "string",
  V1MicroTime: "string",
  any: "unknown",
  string: "string",
  number: "number",
  boolean: "boolean",
};

const kinds = readBuiltinKinds();
const models = new Map<string, Model>();
const modelsByName = new Map<string, string>();

function nameOf(model: string): string {
  if (SHARED[model]) return SHARED[model];
  const name = RENAMED[model] ?? model.replace(/V[12]/, "");
  if ((modelsByName.get(name) ?? model) !== model) throw new Error(`Two models would be called ${name}: rename one.`);
  modelsByName.set(name, model);
  if (!models.has(model)) models.set(model, readModel(model));
  return name;
}

/** `item` takes the place of the innermost type. */
function typeOf(type: string, item: string | undefined): string {
  const [, items] = /^Array<(.*)>$/.exec(type) ?? [];
  if (items) return `readonly ${typeOf(items, item)}[]`;
  const [, values] = /^\{ \[key: string\]: (.*); \}$/.exec(type) ?? [];
  if (values) return `{ readonly [key: string]: ${typeOf(values, item)} }`;
  return item ?? nameOf(type);
}

function member(owner: string, { wireName, type, optional, description }: ModelField, item?: string): string {
  const text = typeOf(type, QUANTITIES.has(`${owner}.${wireName}`) ? "Quantity" : item);
  const declared = optional ? `?: ${text}${text === "unknown" ? "" : " | undefined"}` : `: ${text}`;
  return `${docComment(description, "  ")}  readonly ${propertyKey(wireName)}${declared};\n`;
}

function fieldOf(model: string | undefined, name: string): ModelField | undefined {
  if (model === undefined || SHARED[model]) return undefined;
  nameOf(model);
  return models.get(model)?.fields.find((field) => field.wireName === name);
}

const itemOf = (type: string): string => /^Array<(.*)>$/.exec(type)?.[1] ?? type;

/** The fields of `model` that are in `DEFAULTED`, or lead to one that is. */
function looserFields(model: string, ancestors: readonly string[] = []): ModelField[] {
  if (!/^\w+$/.test(model) || SHARED[model] || ancestors.includes(model)) return [];
  const name = nameOf(model);
  return (models.get(model) as Model).fields.filter(
    ({ wireName, type }) =>
      DEFAULTED.has(`${name}.${wireName}`) || looserFields(itemOf(type), [...ancestors, model]).length > 0,
  );
}

/** A second form for writes alone, so that what is read from `base` keeps its required fields. */
function declareInput(model: string, base: string): string {
  const name = nameOf(model);
  const fields = looserFields(model);
  if (fields.length === 0) return "";
  const members = fields.map((field) => {
    if (DEFAULTED.has(`${name}.${field.wireName}`)) return member(name, { ...field, optional: true });
    return member(name, field, `${nameOf(itemOf(field.type))}Input`);
  });
  const keys = fields.map(({ wireName }) => JSON.stringify(wireName)).join(" | ");
  return `interface ${name}Input extends Omit<${base}, ${keys}> {\n${members.join("")}}\n`;
}

function declareKind({ model, apiVersion, kind, plural, scope, statusSubresource }: BuiltinKind): string {
  const name = nameOf(model);
  const { description, fields } = models.get(model) as Model;
  const body = fields.filter(({ wireName }) => !["apiVersion", "kind", "metadata"].includes(wireName));
  const spec = fieldOf(model, "spec")?.type;
  const status = statusSubresource ? fieldOf(model, "status")?.type : undefined;
  const condition = fieldOf(status, "conditions")?.type.slice("Array<".length, -1);
  const shape = status && {
    subresource: true,
    observedGeneration: fieldOf(status, "observedGeneration") !== undefined,
    conditionFields: condition && STANDARD_CONDITION_FIELDS.filter((field) => fieldOf(condition, field)),
  };
  const input = declareInput(model, `${name}Init`);
  const identity = `readonly apiVersion: "${apiVersion}"; readonly kind: "${kind}";`;
  return `/** A ${kind} as it may be written. */
export interface ${name}Init {
  readonly apiVersion?: "${apiVersion}" | undefined;
  readonly kind?: "${kind}" | undefined;
  readonly metadata?: ObjectMeta | undefined;
${body.map((field) => member(name, field)).join("")}}
${input}interface ${name}Object extends ${name}Init { ${identity} readonly metadata: ObjectMeta }
interface Stored${name} extends ${name}Object {
  readonly metadata: ${scope === "Namespaced" ? "NamespacedMeta" : "StoredMeta"};
${spec ? `  readonly spec: ${nameOf(spec)};\n` : ""}}
${docComment(description || `A ${kind}.`, "")}export class ${name} extends Resource<${name}Object> {
  static readonly apiVersion = "${apiVersion}";
  static readonly kind = "${kind}";
  static readonly plural = "${plural}";
  static readonly scope = "${scope}";
${shape ? `  static readonly statusShape = ${JSON.stringify(shape)} as const;\n` : ""}  declare static readonly "~types": {
    init: ${name}Init;
${input ? `    input: ${name}Input;\n` : ""}    stored: Stored${name};
    status: ${status ? nameOf(status) : "never"};
    condition: ${condition ? nameOf(condition) : "never"};
  };
  constructor(init: ${name}${input ? "Input" : "Init"}) { super(init); }
}
`;
}

const parts = [
  `// Made by scripts/build-kinds.ts from the models of @kubernetes/client-node. The descriptions are
// Copyright The Kubernetes Authors, under the Apache License 2.0.
import { Resource } from "./kind.js";
import type { NamespacedMeta, ObjectMeta, StoredMeta } from "./metadata.js";
import type { IntOrString, Quantity } from "./schema-types.js";
import type { LabelSelector } from "./selector.js";
`,
  ...kinds.map(declareKind),
];
// The map grows as its members' types are met.
for (const [model, { description, fields }] of models) {
  if (kinds.some((kind) => kind.model === model)) continue;
  const name = nameOf(model);
  parts.push(
    `${docComment(description, "")}export interface ${name} {\n${fields.map((f) => member(name, f)).join("")}}\n`,
    declareInput(model, name),
  );
}
const kindNames = kinds.map(({ model }) => nameOf(model)).join("|");
// A kind inside another, such as a StatefulSet's claim templates, is written without apiVersion and kind.
const text = parts
  .filter(Boolean)
  .join("\n")
  .replace(new RegExp(`readonly (${kindNames})\\[\\]`, "g"), "readonly $1Init[]");
writeFileSync(new URL("../runtime/resource/kinds.generated.ts", import.meta.url), text);
