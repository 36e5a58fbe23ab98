import { createHash } from "node:crypto";

export type JsonObject = Record<string, unknown>;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** `object[key]`, ignoring what objects inherit, such as `constructor`. */
export function own<T>(object: Readonly<Record<string, T>> | undefined, key: string): T | undefined {
  return object !== undefined && Object.hasOwn(object, key) ? object[key] : undefined;
}

/** `object[key] = value`, even for the key `__proto__`. */
export function setKey(object: JsonObject, key: string, value: unknown): void {
  if (key !== "__proto__") object[key] = value;
  else Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true });
}

export function deepFreeze<T>(value: T): T {
  if (typeof value !== "object" || value === null || Object.isFrozen(value)) return value;
  if (Array.isArray(value)) for (const item of value) deepFreeze(item);
  else for (const key in value) deepFreeze(value[key]);
  return Object.freeze(value);
}

/** A mutable copy, as it would arrive over the wire. */
export function cloneJson<T>(value: T): T {
  return JSON.parse(JSON.stringify(value)) as T;
}

/** The path of the first place where two JSON values differ. A key set to `undefined` counts as absent. */
export function firstDifference(a: unknown, b: unknown): (string | number)[] | undefined {
  if (a === b) return undefined;
  if (Array.isArray(a) && Array.isArray(b)) {
    for (let index = 0; index < Math.max(a.length, b.length); index++) {
      const rest = firstDifference(a[index], b[index]);
      if (rest) return [index, ...rest];
    }
    return undefined;
  }
  if (!isObject(a) || !isObject(b)) return [];
  for (const key of Object.keys(a)) {
    const rest = firstDifference(a[key], own(b, key));
    if (rest) return [key, ...rest];
  }
  const added = Object.keys(b).find((key) => b[key] !== undefined && !Object.hasOwn(a, key));
  return added === undefined ? undefined : [added];
}

/** As `firstDifference` judges it, but with no allocation, since every watch event comes through here. */
export function jsonEqual(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a)) {
    if (!Array.isArray(b) || a.length !== b.length) return false;
    for (let index = 0; index < a.length; index++) if (!jsonEqual(a[index], b[index])) return false;
    return true;
  }
  if (!isObject(a) || !isObject(b)) return false;
  let unmatched = 0;
  for (const key in a) {
    if (a[key] === undefined) continue;
    if (!jsonEqual(a[key], key === "__proto__" ? own(b, key) : b[key])) return false;
    unmatched++;
  }
  for (const key in b) if (b[key] !== undefined) unmatched--;
  return unmatched === 0;
}

/** Whether `whole` has all that `part` says. Objects may have more keys, and lists must be as long. */
export function isSubset(part: unknown, whole: unknown): boolean {
  if (Array.isArray(part)) {
    const items: unknown = whole ?? [];
    return (
      Array.isArray(items) && part.length === items.length && part.every((it, index) => isSubset(it, items[index]))
    );
  }
  if (!isObject(part)) return part === whole || part === undefined || part === null;
  return Object.entries(part).every(([key, value]) => isSubset(value, valueAt(whole, [key])));
}

/** `spec.ports[0]["a.b"]` */
export function formatPath(path: readonly (string | number)[]): string {
  const step = (key: string | number): string =>
    typeof key === "string" && /^[A-Za-z_][\w-]*$/.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`;
  return path.map(step).join("").replace(/^\./, "");
}

export function valueAt(value: unknown, path: readonly (string | number)[]): unknown {
  for (const key of path) {
    if (typeof value !== "object" || value === null) return undefined;
    value = own(value as JsonObject, String(key));
  }
  return value;
}

/** The JSON merge patch (RFC 7386) that turns `before` into `after`. */
export function mergePatch(before: JsonObject, after: JsonObject): JsonObject {
  const entries: [string, unknown][] = [];
  for (const key of Object.keys(before)) {
    if (before[key] !== undefined && own(after, key) === undefined) entries.push([key, null]);
  }
  for (const [key, value] of Object.entries(after)) {
    const old = own(before, key);
    if (value === undefined || jsonEqual(old, value)) continue;
    entries.push([key, isObject(old) && isObject(value) ? mergePatch(old, value) : value]);
  }
  return Object.fromEntries(entries);
}

export function compareText(a: string, b: string): number {
  return a < b ? -1 : a > b ? 1 : 0;
}

/** A hex digest of a JSON value that ignores the order of keys. */
export function digest(value: unknown, length = 32): string {
  const sorted = (_key: string, item: unknown): unknown =>
    isObject(item) ? Object.fromEntries(Object.entries(item).sort(([a], [b]) => compareText(a, b))) : item;
  return createHash("sha256")
    .update(JSON.stringify(value ?? null, sorted))
    .digest()
    .toString("hex", 0, length / 2);
}
