// Parts of an object, named by their paths. Pure.
import { cloneJson, type JsonObject, valueAt } from "../../../core/json.js";

export type Path = readonly (string | number)[];

export function startsWith(path: Path, start: Path): boolean {
  return start.every((step, index) => path[index] === step);
}

/** Tests whether a path is one of `parts`, or lies in one. */
export function within(parts: readonly Path[]): (path: Path) => boolean {
  const texts = new Set(parts.map((part) => JSON.stringify(part)));
  return (path) => path.some((_, last) => texts.has(JSON.stringify(path.slice(0, last + 1))));
}

/** The steps of a field as the server names it, such as `spec.ports[1].name` or `data[tls.key]`. */
export function stepsOf(field = ""): Path {
  return [...field.matchAll(/\[(\d+)\]|\[([^\]]*)\]|([^.[]+)/g)].map(([, index, key, name]) =>
    index === undefined ? (key ?? name ?? "") : Number(index),
  );
}

/** A copy of `object` that lacks the parts. `edit` comes first, while each index still holds. */
export function without(object: JsonObject, parts: readonly Path[], edit?: (copy: JsonObject) => void): JsonObject {
  const copy = cloneJson(object);
  edit?.(copy);
  const places = parts.map((path) => ({ holder: valueAt(copy, path.slice(0, -1)), key: path.at(-1) ?? "" }));
  const lists = new Set<unknown[]>();
  for (const { holder, key } of places) {
    if (holder) delete (holder as JsonObject)[key];
    if (Array.isArray(holder)) lists.add(holder);
  }
  for (const list of lists) {
    // This skips the holes that `delete` left.
    const items = list.filter(() => true);
    list.length = 0;
    for (const item of items) list.push(item);
  }
  return copy;
}
