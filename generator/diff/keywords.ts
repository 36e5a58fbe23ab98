// The checks that look at one node of a schema, and not at its fields or items.
import { jsonEqual, own } from "../../runtime/core/json.js";
import { show } from "../../tooling/manifest/input-error.js";
import type { JsonSchema, Rule } from "../../runtime/schema/schema.js";
import { breaking, EVERYONE, notable, type Verdict } from "./finding.js";
import { sortKeyOf } from "./normal-schema.js";
import { EMBEDDED, holdsUndeclared, INT_OR_STRING, PRESERVE } from "./shape.js";
import { changeOf, looser, otherDifferences, stricter } from "./verdicts.js";

/** It is called only if its keyword differs. `change` is a sentence that says how. */
type Check = (old: JsonSchema, next: JsonSchema, change: string) => Verdict[];
type Limit = `${"min" | "max"}${"imum" | "Length" | "Items" | "Properties"}`;

/** The members of `these` that `those` lacks. */
function beyond<T>(these: readonly T[] = [], those: readonly T[] = []): T[] {
  const known = new Set(those.map(sortKeyOf));
  return these.filter((member) => !known.has(sortKeyOf(member)));
}

function judge(isSafe: (old: JsonSchema, next: JsonSchema) => boolean): Check {
  return (old, next, change) => [isSafe(old, next) ? looser(change) : stricter(change)];
}

function isLoosened(keyword: Limit, old: JsonSchema, next: JsonSchema): boolean {
  return keyword.startsWith("min")
    ? (next[keyword] ?? -Infinity) < (old[keyword] ?? -Infinity)
    : (next[keyword] ?? Infinity) > (old[keyword] ?? Infinity);
}

const limit = (keyword: Limit): Check => judge((old, next) => isLoosened(keyword, old, next));

function exclusive(keyword: "exclusiveMinimum" | "exclusiveMaximum", bound: Limit): Check {
  return judge((old, next) => !next[keyword] || next[bound] === undefined || isLoosened(bound, old, next));
}

function keepsMultiples({ multipleOf: old }: JsonSchema, { multipleOf: next }: JsonSchema): boolean {
  // With fractions, the server's rounding decides.
  return next === undefined || (old !== undefined && Number.isInteger(next) && old % next === 0);
}

function keepsFormat(_old: JsonSchema, { type, format }: JsonSchema): boolean {
  const widest = type === "integer" ? "int64" : type === "number" ? "double" : undefined;
  return format === undefined || format === widest;
}

const enumeration: Check = (old, next, change) => {
  if (!old.enum) return [stricter(change)];
  if (!next.enum) return [looser(change)];
  const removed = beyond(old.enum, next.enum);
  const added = beyond(next.enum, old.enum);
  const widens = "It widens the generated union: check that readers handle the new values.";
  return [
    ...(removed.length > 0 ? [stricter(`enum lost ${show(removed)}.`)] : []),
    ...(added.length > 0 ? [notable(`enum gained ${show(added)}.`, ["readers"], widens)] : []),
  ];
};

/** A new alternative is safe if it requires a field that no old value can have. */
function keepsOneOf(old: JsonSchema, next: JsonSchema): boolean {
  if (!next.oneOf) return true;
  if (!old.oneOf || beyond(old.oneOf, next.oneOf).length > 0 || holdsUndeclared(old) || old[EMBEDDED]) return false;
  const isNewAndUnset = (key: string): boolean =>
    old.type === "object" && !own(old.properties, key) && own(next.properties, key)?.default === undefined;
  const added = beyond(next.oneOf, old.oneOf);
  const repeatsNone = old.oneOf.length + added.length === next.oneOf.length;
  return repeatsNone && added.every(({ required = [] }) => required.some(isNewAndUnset));
}

function keepsAnyOf(old: JsonSchema, next: JsonSchema): boolean {
  return !next.anyOf || (old.anyOf !== undefined && beyond(old.anyOf, next.anyOf).length === 0);
}

const rules: Check = (old, next) => {
  const identity = ({ rule, optionalOldSelf }: Rule): string => JSON.stringify([rule, optionalOldSelf]);
  const indexOf = (schema: JsonSchema): Map<string, Rule> =>
    new Map(schema["x-kubernetes-validations"]?.map((rule) => [identity(rule), rule]));
  const before = indexOf(old);
  const after = indexOf(next);
  const present = [...after].flatMap(([key, rule]) => {
    const earlier = before.get(key);
    if (earlier) return otherDifferences(earlier, rule, [], `In the CEL rule ${show(rule.rule)}, `);
    return [stricter(`The CEL rule ${show(rule.rule)} is new or changed.`)];
  });
  const gone = [...before].filter(([key]) => !after.has(key));
  return [...present, ...gone.map(([, { rule }]) => looser(`The CEL rule ${show(rule)} is gone.`))];
};

const fallback: Check = (_old, _next, change) => [
  breaking(
    change,
    EVERYONE,
    "Objects that omit the field change their meaning. Keep the default as it was, or change it in a new version.",
  ),
];

const merging: Check = (_old, _next, change) => [
  breaking(
    change,
    ["stored objects", "writers"],
    "It decides what is a duplicate, and what server-side apply merges or replaces. Change it only in a new version.",
  ),
];

const embedded: Check = (_old, next, change) => [
  next[EMBEDDED]
    ? stricter(change)
    : breaking(change, EVERYONE, "It keeps and checks apiVersion, kind and metadata. Put it back."),
];

const CHECKS: Readonly<Partial<Record<keyof JsonSchema, Check>>> = {
  default: fallback,
  enum: enumeration,
  format: judge(keepsFormat),
  pattern: judge((_old, next) => next.pattern === undefined),
  minimum: limit("minimum"),
  maximum: limit("maximum"),
  exclusiveMinimum: exclusive("exclusiveMinimum", "minimum"),
  exclusiveMaximum: exclusive("exclusiveMaximum", "maximum"),
  multipleOf: judge(keepsMultiples),
  minLength: limit("minLength"),
  maxLength: limit("maxLength"),
  minItems: limit("minItems"),
  maxItems: limit("maxItems"),
  minProperties: limit("minProperties"),
  maxProperties: limit("maxProperties"),
  allOf: judge((old, next) => beyond(next.allOf, old.allOf).length === 0),
  anyOf: judge(keepsAnyOf),
  oneOf: judge(keepsOneOf),
  not: judge((_old, next) => next.not === undefined),
  "x-kubernetes-embedded-resource": embedded,
  "x-kubernetes-list-type": merging,
  "x-kubernetes-list-map-keys": merging,
  "x-kubernetes-map-type": merging,
  "x-kubernetes-validations": rules,
};

/** These need more than the node itself, so `compare-schemas.ts` judges them. */
const STRUCTURAL = [
  "type",
  INT_OR_STRING,
  PRESERVE,
  "nullable",
  "items",
  "properties",
  "required",
  "additionalProperties",
];
const JUDGED = [...Object.keys(CHECKS), ...STRUCTURAL];

export function compareKeywords(old: JsonSchema, next: JsonSchema): Verdict[] {
  const verdicts = (Object.entries(CHECKS) as [keyof JsonSchema, Check][])
    .filter(([keyword]) => !jsonEqual(old[keyword], next[keyword]))
    .flatMap(([keyword, check]) => check(old, next, changeOf(keyword, old[keyword], next[keyword])));
  return [...verdicts, ...otherDifferences(old, next, JUDGED)];
}
