// Promise: drift and server defaults never block an apply for good, and mending that removes as little as it can.
// An apply is merged with what it does not own, and the result can be invalid for ever: a defaulted `rollingUpdate`
// beside `Recreate`, or a hand-set `value` beside our `valueFrom`. So the merged object is tried in dry runs, without
// one foreign part after another. Only one that the server accepts is written. It holds the whole body, so a body that
// is itself invalid removes nothing.
import type { Client } from "../../client/client.js";
import { findApiError, type StatusCause } from "../../core/errors.js";
import { cloneJson, formatPath, isObject, type JsonObject, valueAt } from "../../core/json.js";
import { isConflict, isInvalid } from "../../core/predicates.js";
import type { Kind } from "../../resource/kind.js";
import { describe, type StoredObject } from "../../resource/metadata.js";
import { jsonPatch } from "../../workloads/strategies/difference.js";
import { dryRunCreate } from "../../workloads/strategies/replace-steps.js";
import type { ChildBody } from "./body.js";
import { mergeBody, type Path } from "./merge.js";
import type { Parent } from "./parent.js";

const MAX_DRY_RUNS = 40;
const MAX_KEYS_TRIED = 10;
/** The parts of `metadata` that a repair may touch. */
const REMOVABLE_METADATA = ["labels", "annotations"];

/** The merged object without some parts, and what the server has against it. */
interface Trial {
  readonly removed: readonly Path[];
  readonly causes: readonly StatusCause[];
}

/** Returns whether the apply is worth another attempt: a clash has been removed, or the object has changed. */
export async function removeClash(
  parent: Parent,
  kind: Kind,
  body: ChildBody,
  judged: StoredObject,
  refusal: unknown,
): Promise<boolean> {
  const { client } = parent.cluster;
  if (await isInvalidByItself(client, kind, body, causesOf(refusal))) return false;
  const live = await client.get(kind, judged.metadata);
  if (live?.metadata.resourceVersion !== judged.metadata.resourceVersion) return true;
  const { object: merged, foreign } = mergeBody(live, body, client.parts.fieldManager);
  const patch = (removed: readonly Path[], dryRun: boolean): Promise<unknown> => {
    const guard = { op: "replace", path: "/metadata/resourceVersion", value: live.metadata.resourceVersion };
    const operations = [...jsonPatch(live, without(merged, removed)), guard];
    return client.patch(kind, live.metadata, { type: "json", body: operations, dryRun });
  };
  const dryRun = async (removed: readonly Path[]): Promise<Trial> => {
    try {
      await patch(removed, true);
      return { removed, causes: [] };
    } catch (error) {
      if (!isInvalid(error)) throw error;
      // A refusal that names no cause still counts as one.
      return { removed, causes: causesOf(error).length > 0 ? causesOf(error) : [{}] };
    }
  };
  try {
    const removed = await findClashes(merged, foreign.filter(isRemovable), dryRun);
    if (!removed) return false;
    await patch(removed, false);
    const parts = removed.map(formatPath).join(", ");
    parent.warn(
      "ClashRemoved",
      `Removed ${parts} from ${describe(kind, live.metadata)}, as it clashed with what is applied`,
    );
    return true;
  } catch (error) {
    if (isConflict(error)) return true;
    throw error;
  }
}

function causesOf(error: unknown): readonly StatusCause[] {
  return findApiError(error)?.causes ?? [];
}

/** Saves the search when the body alone earns the same complaint. A policy's denial names no field, and is no clash. */
async function isInvalidByItself(
  client: Client,
  kind: Kind,
  body: ChildBody,
  causes: readonly StatusCause[],
): Promise<boolean> {
  if (!causes.some(({ field }) => field)) return true;
  const alone = await dryRunCreate(client, kind, body).then(() => [], causesOf);
  return alone.some((cause) => causes.some((other) => sortOf(other) === sortOf(cause)));
}

/** The parts without which the server accepts the object, if there are any. Each step must answer a complaint. */
async function findClashes(
  merged: JsonObject,
  foreign: readonly Path[],
  dryRun: (removed: readonly Path[]) => Promise<Trial>,
): Promise<readonly Path[] | undefined> {
  let best = await dryRun([]);
  let untried = suspectsOf(best, merged, foreign);
  for (let count = 1; best.causes.length > 0; count++) {
    const [suspect, ...rest] = untried;
    if (!suspect || count >= MAX_DRY_RUNS) return undefined;
    const trial = await dryRun([...best.removed, ...suspect]);
    const helps = isBetter(trial, best);
    if (helps) best = trial;
    untried = helps ? suspectsOf(best, merged, foreign) : rest;
  }
  if (best.removed.length === 0) return undefined;
  let { removed } = best;
  // A whole level may have been removed for the sake of two of its parts.
  for (const part of best.removed.length > 1 ? best.removed : []) {
    const fewer = removed.filter((other) => other !== part);
    if ((await dryRun(fewer)).causes.length === 0) removed = fewer;
  }
  for (const part of [...removed]) removed = await narrow(part, removed, merged, dryRun);
  return removed;
}

/** Tries one key of a removed map in its place, as `limits.cpu` for `limits`. A list's item goes whole. */
async function narrow(
  part: Path,
  removed: readonly Path[],
  merged: JsonObject,
  dryRun: (removed: readonly Path[]) => Promise<Trial>,
): Promise<readonly Path[]> {
  const value = valueAt(merged, part);
  const keys = isObject(value) && typeof part.at(-1) === "string" ? Object.keys(value) : [];
  const others = removed.filter((other) => other !== part);
  const inner = keys.slice(0, MAX_KEYS_TRIED).map((key) => [...part, key]);
  if (inner.length === 0 || (await dryRun([...others, ...inner])).causes.length > 0) return removed;
  // Each key comes back unless the server minds.
  let needed = inner;
  for (const path of inner) {
    const fewer = needed.filter((other) => other !== path);
    if ((await dryRun([...others, ...fewer])).causes.length === 0) needed = fewer;
  }
  if (needed.length === keys.length && keys.length > 1) return removed;
  let narrowed: readonly Path[] = [...others, ...needed];
  for (const path of needed) narrowed = await narrow(path, narrowed, merged, dryRun);
  return narrowed;
}

/**
 * What to try without, nearest to the first complaint first. For `spec.ports[1].name` that is each foreign part of
 * that port, then of `spec.ports`, and then of `spec`. Below the top, a level's parts are also tried together.
 */
function suspectsOf({ causes, removed }: Trial, merged: JsonObject, foreign: readonly Path[]): (readonly Path[])[] {
  const place = pathOf(causes[0]?.field ?? "", merged, removed);
  const left = foreign.filter((part) => !removed.some((gone) => startsWith(part, gone)));
  const enclosing = left.find((part) => startsWith(place, part));
  const inside = enclosing
    ? place.map((_, cut) => place.slice(0, place.length - cut)).filter((path) => path.length > enclosing.length)
    : [];
  const suspects: (readonly Path[])[] = inside.map((path) => [path]);
  // A complaint about the whole object has the empty path.
  for (let depth = place.length; depth >= Math.min(1, place.length); depth--) {
    const level = left.filter((part) => startsWith(part, place.slice(0, depth)));
    const nearest = level.filter((part) => depth === place.length || part[depth] !== place[depth]);
    suspects.push(...nearest.toSorted((a, b) => a.length - b.length).map((part) => [part]));
    if (level.length > 1 && nearest.length > 0 && depth > 1) suspects.push(level);
  }
  return suspects;
}

/** Fewer complaints like the first, and none of a new sort. */
function isBetter(trial: Trial, { causes }: Trial): boolean {
  const [first = {}] = causes;
  const alike = (list: readonly StatusCause[]): number => list.filter((it) => sortOf(it) === sortOf(first)).length;
  const isNew = (cause: StatusCause): boolean => !causes.some((it) => sortOf(it) === sortOf(cause));
  return alike(trial.causes) < alike(causes) && !trial.causes.some(isNew);
}

/** A complaint without its indexes, which a removal shifts. */
function sortOf({ field = "", reason = "", message = "" }: StatusCause): string {
  // Every rule of a CRD has the same reason, and many have the same field.
  const rule = reason === "FieldValueInvalid" ? message.split(": ").at(-1) : "";
  return `${field.replace(/\[\d+\]/g, "[]")} ${reason} ${rule}`;
}

/** As much of the server's `spec.ports[1].name` as exists in `merged`. The server counted without the `removed` items. */
function pathOf(field: string, merged: JsonObject, removed: readonly Path[]): Path {
  const path: (string | number)[] = [];
  for (const [, bracketed, name] of field.matchAll(/\[([^\]]*)\]|([^.[]+)/g)) {
    const here = valueAt(merged, path);
    const remaining = Array.isArray(here)
      ? [...here.keys()].filter((index) => !removed.some((gone) => startsWith([...path, index], gone)))
      : undefined;
    const step = remaining ? remaining[Number(bracketed)] : (name ?? bracketed);
    if (step === undefined || valueAt(here, [step]) === undefined) break;
    path.push(step);
  }
  return path;
}

function startsWith(path: Path, start: Path): boolean {
  return start.every((step, index) => path[index] === step);
}

function isRemovable([top, inner]: Path): boolean {
  if (top === "metadata") return REMOVABLE_METADATA.includes(String(inner));
  return top !== "status" && top !== "apiVersion" && top !== "kind";
}

function without(object: JsonObject, parts: readonly Path[]): JsonObject {
  const copy = cloneJson(object);
  const places = parts.map((path) => ({ holder: valueAt(copy, path.slice(0, -1)), key: path.at(-1) ?? "" }));
  // Later items first, so that each index still holds.
  const lastFirst = places.toSorted((a, b) => (Number(b.key) || 0) - (Number(a.key) || 0));
  for (const { holder, key } of lastFirst) {
    if (Array.isArray(holder)) holder.splice(Number(key), 1);
    else delete (holder as JsonObject)[key];
  }
  return copy;
}
