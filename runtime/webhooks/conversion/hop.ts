// Converts a body between the hub and one spoke: it puts back what was saved, and finds what must be saved in turn.
import { cloneJson, isObject, type JsonObject, jsonEqual, own, valueAt } from "../../core/json.js";
import { applyDefaults } from "../../schema/defaults.js";
import type { Path } from "../../schema/schema.js";
import { agreeing } from "./agreeing.js";
import type { Conflict } from "./attempt.js";
import type { Converter, Version } from "./definition.js";
import type { Loss } from "./losses.js";
import { restore } from "./restore.js";
import { bodyOf, sortedBodyOf } from "./shape.js";

export interface Hop {
  readonly from: Version;
  readonly to: Version;
  readonly there: Converter;
  readonly back: Converter;
}

export interface Converted {
  readonly body: JsonObject;
  /** What the way back makes of `body`. */
  readonly returned: JsonObject;
  readonly conflicts: readonly Conflict[];
}

function run(converter: Converter, body: JsonObject, from: Version, to: Version): JsonObject {
  const given = converter(sortedBodyOf(body, from.shape));
  if (!isObject(given) || given instanceof Promise) {
    throw new TypeError(`The converter from ${from.name} to ${to.name} must return an object, and cannot be async.`);
  }
  const result = bodyOf(given, to.shape);
  // `{ spec: { ...spec } }` is no reason for an object to gain a spec.
  for (const [key, value] of Object.entries(result)) {
    if (own(body, key) === undefined && isObject(value) && Object.keys(value).length === 0) delete result[key];
  }
  return result;
}

/** An empty list counts as none, since it is all that shows of a list whose items are hidden. */
function differences(a: unknown, b: unknown, path: Path = []): Path[] {
  if (jsonEqual(a ?? [], b ?? [])) return [];
  if (Array.isArray(a) && Array.isArray(b) && a.length === b.length) {
    return a.flatMap((item, index) => differences(item, b[index], [...path, index]));
  }
  if (!isObject(a) || !isObject(b)) return [path];
  return Object.keys({ ...a, ...b }).flatMap((key) => differences(own(a, key), own(b, key), [...path, key]));
}

/** `isWhole`: the server will fill in defaults. It does not for the parts of objects that server-side apply sends. */
export function convertBody(written: JsonObject, saved: readonly Loss[], hop: Hop, isWhole: boolean): Converted {
  const { from, to } = hop;
  const there = (body: JsonObject): JsonObject => run(hop.there, body, from, to);
  const back = (body: JsonObject): JsonObject => run(hop.back, body, to, from);
  function filled(body: JsonObject, { shape, schema }: Version): JsonObject {
    if (!isWhole || !shape.holdsDefaults) return body;
    const copy = cloneJson(body);
    applyDefaults(copy, schema);
    return copy;
  }

  const plain = there(written);
  if (saved.length === 0) {
    if (isWhole && to.shape.holdsDefaults) applyDefaults(plain, to.schema);
    return { body: plain, returned: back(plain), conflicts: [] };
  }

  // The written version may hold more than the other, so two of its bodies are compared by what they convert to.
  function disagreementsIn(returned: JsonObject): Path[] {
    if (jsonEqual(returned, written)) return [];
    const again = there(filled(returned, from));
    const found = differences(again, plain);
    if (found.length === 0) return found;
    // What the converters change with nothing put back is not the fault of what was put back.
    const unrestored = there(filled(back(filled(plain, to)), from));
    return found.filter((path) => differences(valueAt(again, path), valueAt(unrestored, path)).length > 0);
  }
  const [{ body, returned }, { conflicts }] = agreeing((attempt) => {
    // This is not pruned: during a rollout, the CRD may have fields that this release does not know yet.
    const restored = filled(restore(plain, saved, to.schema, attempt), to);
    const shown = back(restored);
    return { body: restored, returned: shown, disagreements: disagreementsIn(shown) };
  });
  return { body, returned, conflicts };
}
