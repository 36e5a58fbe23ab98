// A write at the storage version is not converted, so the saved values of an item that it deletes stay in the annotations.
import { isObject, jsonEqual, own } from "../../core/json.js";
import { fieldOf, type JsonSchema, type Path } from "../../schema/schema.js";
import { identityIn } from "./losses.js";
import { matchItems } from "./match-items.js";

/** One value, in the version that the saved values are of. */
export interface States {
  /** As it is stored. */
  readonly before: unknown;
  /** After the write. */
  readonly after: unknown;
  /** After the write, had the annotations been up to date. */
  readonly intended: unknown;
}

/** The place of a new item or object that gets the saved values of a deleted one. */
export function revivedAt({ before, after, intended }: States, schema: JsonSchema, path: Path = []): Path | undefined {
  if (typeof after !== "object" || jsonEqual(after, intended)) return undefined;
  if (Array.isArray(after)) {
    const [earlier = [], meant = []] = [before, intended].map((it): unknown[] => (Array.isArray(it) ? it : []));
    const names = schema["x-kubernetes-list-map-keys"];
    const matches = matchItems(earlier, after, names && ((item): string => identityIn(item, names)));
    return after
      .map((item: unknown, index) => ({
        before: earlier[matches.get(index) ?? -1],
        after: item,
        intended: meant[index],
      }))
      .map((states, index) => revivedAt(states, schema.items ?? {}, [...path, index]))
      .find(Boolean);
  }
  if (!isObject(after)) return undefined;
  if (!isObject(before)) return path;
  const inField = (key: string): Path | undefined =>
    revivedAt(
      { before: own(before, key), after: after[key], intended: isObject(intended) ? own(intended, key) : undefined },
      fieldOf(schema, key) ?? {},
      [...path, key],
    );
  return Object.keys(after).map(inField).find(Boolean);
}
