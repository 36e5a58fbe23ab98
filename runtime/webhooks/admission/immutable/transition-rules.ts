// The fields that a CRD's rules compare with their old selves for equality, whatever else the object holds.
import { unescapeName } from "../../../schema/escaped-names.js";
import { type JsonSchema, mapValuesOf } from "../../../schema/schema.js";
import type { ImmutableField, Step } from "./fields.js";

const SELF = "(?:self|oldSelf)";
const FIELDS = String.raw`((?:\.\??\w+)*)`;
/** Each finds the same path on both sides of a comparison, in a rule with no white space. */
const FORMS = [
  { pattern: new RegExp(String.raw`^${SELF}${FIELDS}==${SELF}\1$`), fixes: "value" },
  { pattern: new RegExp(String.raw`^has\(${SELF}${FIELDS}\)==has\(${SELF}\1\)$`), fixes: "presence" },
] as const;
const ABSENT = new RegExp(String.raw`^!has\(${SELF}${FIELDS}\)$`);
const STRINGS = /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'/g;

interface Comparison {
  /** As the rule writes them, such as `.spec.zone`. */
  readonly fields: string;
  readonly fixes: ImmutableField["fixes"];
}

/** Splits at an operator wherever that is outside all brackets. */
function operands(text: string, operator: RegExp): string[] {
  const cuts = new Map([...text.matchAll(operator)].map((it) => [it.index, it[0].length]));
  const parts = [];
  let [depth, start] = [0, 0];
  for (let index = 0; index < text.length; index++) {
    const char = text.charAt(index);
    depth += Number("([{".includes(char)) - Number(")]}".includes(char));
    const length = cuts.get(index);
    if (depth > 0 || length === undefined) continue;
    parts.push(text.slice(start, index));
    start = index + length;
  }
  return [...parts, text.slice(start)];
}

/** An alternative lets the field change, unless it only says that the field is absent. */
function comparisonsAmong(alternatives: readonly string[]): Comparison[] {
  const absent = alternatives.flatMap((it) => ABSENT.exec(it)?.[1] ?? []);
  const [only, another] = alternatives.filter((it) => !ABSENT.test(it));
  if (only === undefined || another !== undefined) return [];
  return comparisonsIn(only).filter(
    ({ fields, fixes }) => fixes === "value" && absent.every((it) => `${fields}.`.startsWith(`${it}.`)),
  );
}

function comparisonsIn(text: string): Comparison[] {
  if (operands(text, /(?<!\.)\?/g).length > 1) return [];
  const alternatives = operands(text, /\|\|/g);
  if (alternatives.length > 1) return comparisonsAmong(alternatives);
  const conditions = operands(text, /&&/g);
  if (conditions.length > 1) return conditions.flatMap(comparisonsIn);
  if (text.startsWith("(") && operands(text, /\)/g)[1] === "") return comparisonsIn(text.slice(1, -1));
  return FORMS.flatMap(({ pattern, fixes }) => {
    const fields = pattern.exec(text)?.[1];
    // Optional fields compare as equal only if both are there, or both are absent.
    return fields === undefined ? [] : { fields, fixes: fields.includes("?") ? "change" : fixes };
  });
}

function fieldsIn(rule: string, at: readonly Step[]): ImmutableField[] {
  return comparisonsIn(rule.replace(STRINGS, "''").replace(/\/\/.*|\s+/g, "")).map(({ fields, fixes }) => {
    const keys = fields.replaceAll("?", "").split(".").slice(1);
    return { path: [...at, ...keys.map((key) => unescapeName(key) ?? key)], fixes };
  });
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
