// The fields that a CRD's rules compare with their old selves for equality.
import { unescapeName } from "../../../schema/escaped-names.js";
import { type JsonSchema, mapValuesOf } from "../../../schema/schema.js";
import type { ImmutableField, Step } from "./fields.js";

const FIELDS = String.raw`((?:\.\??\w+)*)`;
const OTHER = String.raw`(?:self|oldSelf)\1(?![\w.([])`;
/** Each finds the same path on both sides of a comparison, in a rule with no white space. */
const FORMS = [
  { pattern: new RegExp(String.raw`\b(?:self|oldSelf)${FIELDS}==${OTHER}`, "g"), fixes: "value" },
  { pattern: new RegExp(String.raw`\bhas\((?:self|oldSelf)${FIELDS}\)==has\(${OTHER}\)`, "g"), fixes: "presence" },
] as const;

function fieldsIn(rule: string, at: readonly Step[]): ImmutableField[] {
  const text = rule.replace(/\s*(==|[().])\s*/g, "$1");
  return FORMS.flatMap(({ pattern, fixes }) =>
    [...text.matchAll(pattern)].map(([, fields = ""]): ImmutableField => {
      const keys = fields.replaceAll("?", "").split(".").slice(1);
      const path = [...at, ...keys.map((key) => unescapeName(key) ?? key)];
      // Optional fields compare as equal only if both are there, or both are absent.
      return { path, fixes: fields.includes("?") ? "change" : fixes };
    }),
  );
}

export function immutablesIn(schema: JsonSchema, at: readonly Step[] = []): ImmutableField[] {
  const [values, keys] = [mapValuesOf(schema), schema["x-kubernetes-list-map-keys"]];
  return [
    ...(schema["x-kubernetes-validations"] ?? []).flatMap(({ rule }) => fieldsIn(rule, at)),
    ...Object.entries(schema.properties ?? {}).flatMap(([key, field]) => immutablesIn(field, [...at, key])),
    ...(values ? immutablesIn(values, [...at, { each: "value" }]) : []),
    ...(keys && schema.items ? immutablesIn(schema.items, [...at, { each: "item", keys }]) : []),
  ];
}
