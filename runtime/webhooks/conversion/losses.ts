// What a round trip would lose of an object, and putting that back.
//
// Each lost leaf is a loss of its own, and later an annotation of its own. Server-side apply removes a field by comparing
// sets of keys at each manager's version, so this is what lets it remove a field that one of those versions lacks.
import { cloneJson, isObject, type JsonObject, jsonEqual, own, setKey } from "../../core/json.js";
import { identityOf } from "../../schema/counterpart.js";
import { applyDefaults } from "../../schema/defaults.js";
import { fieldOf, type JsonSchema } from "../../schema/schema.js";
import { valueFaults } from "../../schema/values.js";

/** A key, or the item of a map list that has these keys. Its index only puts restored items in order. */
export type Step = string | { readonly keys: JsonObject; readonly index: number };

export interface Loss {
  readonly path: readonly Step[];
  /** How many steps lead to what the other version does hold. If a client deletes that, the rest goes with it. */
  readonly within: number;
  /** Absent if the original had nothing there. */
  readonly was?: unknown;
  /** What the round trip gave in its place. If a later one gives something else, a client has edited it, and that wins. */
  readonly became?: unknown;
}

/** A larger part is saved whole, as annotations have little room. */
const MAX_LEAVES = 100;

interface Part {
  readonly step: Step;
  readonly value: unknown;
  readonly schema: JsonSchema;
}

/** The parts by their identities. Undefined for a value that is only ever replaced whole. */
function partsOf(value: unknown, schema: JsonSchema): Map<string, Part> | undefined {
  if (isObject(value)) {
    return new Map(
      Object.keys(value).map((step) => [step, { step, value: value[step], schema: fieldOf(schema, step) ?? {} }]),
    );
  }
  const names = schema["x-kubernetes-list-map-keys"];
  if (!names || !Array.isArray(value) || !value.every(isObject)) return undefined;
  const parts = new Map(
    value.map((item, index) => {
      const keys = Object.fromEntries(names.map((name) => [name, own(item, name) ?? null]));
      return [identityOf(item, names), { step: { keys, index }, value: item, schema: schema.items ?? {} }];
    }),
  );
  return parts.size === value.length ? parts : undefined;
}

function leavesOf(value: unknown, schema: JsonSchema, path: readonly Step[], within: number): Loss[] {
  const parts = partsOf(value, schema);
  if (!parts?.size) return [{ path, within, was: value }];
  return [...parts.values()].flatMap((part) => leavesOf(part.value, part.schema, [...path, part.step], within));
}

function isDefault(value: unknown, schema: JsonSchema): boolean {
  if (schema.default === undefined) return false;
  const filled = cloneJson(schema.default);
  applyDefaults(filled, schema);
  return jsonEqual(value, filled);
}

/** `willDefault`: a value that its default gives back need not be saved. */
export function lossesOf(original: JsonObject, returned: JsonObject, root: JsonSchema, willDefault: boolean): Loss[] {
  function compare(was: unknown, became: unknown, schema: JsonSchema, path: readonly Step[]): Loss[] {
    if (jsonEqual(was, became)) return [];
    const whole = [{ path, within: path.length - 1, was, became }];
    if (became === undefined) {
      if (willDefault && isDefault(was, schema)) return [];
      const leaves = leavesOf(was, schema, path, path.length - 1);
      return leaves.length <= MAX_LEAVES ? leaves : whole;
    }
    const [before, after] = [partsOf(was, schema), partsOf(became, schema)];
    if (!before || !after || Array.isArray(was) !== Array.isArray(became)) return whole;
    if (Array.isArray(was) && !jsonEqual([...before.keys()], [...after.keys()])) return whole;
    return [...new Map([...after, ...before])].flatMap(([identity, part]) =>
      compare(before.get(identity)?.value, after.get(identity)?.value, part.schema, [...path, part.step]),
    );
  }
  return compare(original, returned, root, []);
}

function childOf(holder: unknown, step: Step): unknown {
  if (typeof step === "string") return isObject(holder) ? own(holder, step) : undefined;
  const hasKeys = (item: unknown): boolean =>
    isObject(item) && Object.entries(step.keys).every(([name, value]) => (own(item, name) ?? null) === value);
  return Array.isArray(holder) ? holder.find(hasKeys) : undefined;
}

/** Makes the child of `holder` that `next` can be looked for in. Undefined if `holder` cannot have one. */
function addChild(holder: unknown, step: Step, next: Step): unknown {
  if (typeof step === "string" && isObject(holder)) setKey(holder, step, typeof next === "string" ? {} : []);
  if (typeof step !== "string" && Array.isArray(holder)) {
    holder.push(Object.fromEntries(Object.entries(step.keys).filter(([, value]) => value !== null)));
  }
  return childOf(holder, step);
}

function restoreOne(body: JsonObject, { path, within, was, became }: Loss): void {
  const key = path.at(-1);
  let holder: unknown = body;
  for (const [depth, step] of path.slice(0, -1).entries()) {
    holder = childOf(holder, step) ?? (depth < within ? undefined : addChild(holder, step, path[depth + 1] as Step));
  }
  if (typeof key !== "string" || !isObject(holder) || !jsonEqual(own(holder, key), became)) return;
  if (was === undefined) delete holder[key];
  else setKey(holder, key, was);
}

function inListOrder(a: Loss, b: Loss): number {
  const [first = [], second = []] = [a, b].map(({ path }) =>
    path.flatMap((step) => (typeof step === "string" ? [] : [step.index])),
  );
  return (
    first.map((index, depth) => index - (second[depth] ?? -1)).find((difference) => difference !== 0) ??
    first.length - second.length
  );
}

/** Edits `body`. */
export function restore(body: JsonObject, losses: readonly Loss[]): void {
  for (const loss of losses.toSorted(inListOrder)) restoreOne(body, loss);
}

/** Anyone can edit an annotation, and the server checks nothing that a converter returns. */
export function fitsSchema({ path, was }: Loss, root: JsonSchema): boolean {
  let schema: JsonSchema | undefined = root;
  for (const step of path) {
    const needed = typeof step === "string" ? "object" : "array";
    if (schema?.["x-kubernetes-int-or-string"] || (schema?.type ?? needed) !== needed) return false;
    schema = typeof step === "string" ? schema && fieldOf(schema, step) : schema?.items;
    if (typeof step !== "string" && !keysFit(step.keys, schema)) return false;
  }
  return was === undefined || !schema || !hasError(was, schema);
}

function hasError(value: unknown, schema: JsonSchema): boolean {
  return valueFaults(value, schema).some(({ severity }) => severity === "error");
}

function keysFit(keys: JsonObject, item: JsonSchema = {}): boolean {
  return Object.entries(keys).every(([name, value]) => value === null || !hasError(value, fieldOf(item, name) ?? {}));
}
