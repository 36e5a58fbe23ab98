// The single changes that may mend one problem of a sample.
import { isObject, type JsonObject, valueAt } from "../../../runtime/core/json.js";
import { escapeName } from "../../../runtime/schema/escaped-names.js";
import type { Problem } from "../../../runtime/schema/problem.js";
import type { Path } from "../../../runtime/schema/schema.js";
import type { ObjectSchema, Schema } from "../model.js";
import { candidatesFor } from "./candidates.js";
import { type Hints, hintsOfChoices, hintsOfRule, mergeHints } from "./hints.js";
import { keywordsOf } from "./keywords.js";
import { smallest } from "./smallest.js";

export interface Edit {
  readonly path: Path;
  /** Undefined drops the field. */
  readonly value: unknown;
}

interface Place {
  readonly path: Path;
  readonly schema: Schema;
}

/** How far below a rule we look for what it names, and at how many places. */
const MAX_DEPTH = 6;
const MAX_PLACES = 40;

function schemaBelow(schema: Schema | undefined, step: string | number): Schema | undefined {
  if (schema?.type === "array") return schema.items;
  return schema?.type === "object" ? (schema.properties.get(String(step)) ?? schema.others) : undefined;
}

/** A copy with the edit made. Parents that are missing are made as small as they can be. */
export function edited(current: unknown, schema: Schema | undefined, { path, value }: Edit): unknown {
  const [step, ...rest] = path;
  if (step === undefined) return value;
  const parent = current ?? schema?.default ?? smallest(schema);
  const child = edited(valueAt(parent, [step]), schemaBelow(schema, step), { path: rest, value });
  if (Array.isArray(parent)) return parent.toSpliced(Number(step), 1, ...(child === undefined ? [] : [child]));
  const entries = Object.entries({ ...(parent as JsonObject), [step]: child });
  return Object.fromEntries(entries.filter(([, field]) => field !== undefined));
}

function stepsBelow(schema: Schema, value: unknown, { names }: Hints): (string | number)[] {
  if (schema.type === "array") return Array.isArray(value) && value.length > 1 ? [value.length - 1, 0] : [0];
  if (schema.type !== "object") return [];
  const byName = new Map([...schema.properties.keys()].flatMap((key) => [[key, key] as const, [escapeName(key), key]]));
  const named = names.flatMap((name) => byName.get(name) ?? []);
  return schema.properties.size === 0 && isObject(value) ? Object.keys(value) : named;
}

/** What the hints name, nearest first. `start` itself comes last. */
function placesFrom(start: Place, object: JsonObject, hints: Hints): Place[] {
  const places = [start];
  for (const { path, schema } of places) {
    if (places.length > MAX_PLACES || path.length >= start.path.length + MAX_DEPTH) break;
    for (const step of stepsBelow(schema, valueAt(object, path), hints)) {
      const below = schemaBelow(schema, step);
      if (below) places.push({ path: [...path, step], schema: below });
    }
  }
  return [...places.slice(1), start];
}

/** The hints of each value on the problem's path that may be its cause, innermost first. */
function causesOf({ path, message }: Problem, root: ObjectSchema): [Place, Hints][] {
  const causes: [Place, Hints][] = [];
  for (let length = path.length; length >= 0; length--) {
    const schema = path.slice(0, length).reduce<Schema | undefined>(schemaBelow, root);
    if (!schema) continue;
    const keywords = keywordsOf(schema);
    const rules = (keywords["x-kubernetes-validations"] ?? []).filter(
      (rule) => rule.messageExpression || message.includes((rule.message || rule.rule).trim()),
    );
    const isAtFault = length === path.length;
    const keys = message.startsWith("Duplicate value") ? keywords["x-kubernetes-list-map-keys"] : undefined;
    const choices = isAtFault || keywords.allOf ? [hintsOfChoices(keywords)] : [];
    const hints = [...rules.map(hintsOfRule), ...choices, ...(keys ? [{ names: keys, texts: [], numbers: [] }] : [])];
    if (hints.length > 0) causes.push([{ path: path.slice(0, length), schema }, mergeHints(hints)]);
  }
  return causes;
}

/** The type, and all of the metadata but the name, are not ours to choose. */
function isEditable([first, second]: Path): boolean {
  return first === "metadata" ? second === "name" : first !== undefined && first !== "apiVersion" && first !== "kind";
}

export function* editsFor(problem: Problem, object: JsonObject, root: ObjectSchema): Generator<Edit> {
  for (const [start, hints] of causesOf(problem, root)) {
    for (const { path, schema } of placesFrom(start, object, hints)) {
      if (!isEditable(path)) continue;
      const current = valueAt(object, path);
      for (const value of candidatesFor(schema, current, hints)) yield { path, value };
      if (current !== undefined && mayDrop(path, root)) yield { path, value: undefined };
    }
  }
}

/** A sample keeps its name and its `spec`, and whatever its class requires. */
function mayDrop(path: Path, root: ObjectSchema): boolean {
  const parent = path.slice(0, -1).reduce<Schema | undefined>(schemaBelow, root);
  const key = String(path.at(-1));
  if (path[0] === "metadata" || (path.length === 1 && key === "spec")) return false;
  return parent?.type !== "object" || !parent.required.has(key) || parent.properties.get(key)?.default !== undefined;
}
