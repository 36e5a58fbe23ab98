// The fields of a child that are sent when it is made, and then keep the value that they have. Pure.
// Leaving such a field out of a later apply would remove it, or reset it. So what we own of it is sent back as the
// child has it, under the guard of its version. What others own is not sent, and so stays theirs.
// These fields are left out of every comparison, so a change to one causes no write.
import { TerminalError } from "../../core/errors.js";
import { isObject, type JsonObject, own, valueAt } from "../../core/json.js";
import { isSecret, type Kind, sameKind } from "../../resource/kind.js";
import type { StoredObject } from "../../resource/metadata.js";
import type { FieldPath } from "../define/field-paths.js";
import { fieldsOf, isAtomic, ownedPart, ownershipOfField } from "./owned-fields.js";

type Names = readonly string[];

/** The keys that these names stand for in `value`, if it has that field. A key may hold dots, so the longest goes first. */
function keysIn(value: unknown, names: Names): Names | undefined {
  if (names.length === 0) return [];
  for (let count = names.length; count > 0 && isObject(value); count--) {
    const key = names.slice(0, count).join(".");
    const rest = own(value, key) === undefined ? undefined : keysIn(value[key], names.slice(count));
    if (rest) return [key, ...rest];
  }
  return undefined;
}

/** A copy with that field set, or removed if `value` is undefined. */
function withField<T extends object>(holder: T, [key = "", ...rest]: Names, value: unknown): T {
  const { [key]: old, ...others } = holder as JsonObject;
  const inner = rest.length === 0 ? value : withField(isObject(old) ? old : {}, rest, value);
  return (inner === undefined ? others : { ...holder, [key]: inner }) as T;
}

function assertNameable(path: unknown, [first, second, third]: Names): void {
  const isOwnField = first === "metadata" && (third === undefined || !["labels", "annotations"].includes(second ?? ""));
  if (first && !isOwnField && !["apiVersion", "kind", "status"].includes(first)) return;
  const fix = 'Name a field of the body, such as "spec.replicas", or one label or annotation.';
  throw new TerminalError(`once cannot take ${JSON.stringify(path)}. ${fix}`);
}

export class OnceFields {
  readonly paths: readonly Names[];
  /** Whether the kind's `data` is a map of keys. */
  readonly #hasData: boolean;

  constructor(kind: Kind, given: readonly FieldPath[] = []) {
    this.#hasData = isSecret(kind) || sameKind(kind, { apiVersion: "v1", kind: "ConfigMap" });
    this.paths = given.map((path) => {
      const names = typeof path === "string" ? path.split(".") : path;
      assertNameable(path, names);
      return isSecret(kind) && names[0] === "stringData" ? names.with(0, "data") : names;
    });
  }

  without<T extends object>(object: T): T {
    return this.paths.reduce((rest, names) => {
      const keys = keysIn(rest, names);
      return keys ? withField(rest, keys, undefined) : rest;
    }, object);
  }

  /** The body, with these fields as the child has them. One that it lacks stays away, except for a key of its data. */
  keptIn<T extends object>(body: T, child: object): T {
    return this.#withValues(body, child, (keys) => valueAt(child, keys));
  }

  /** As `keptIn`, with only what this manager owns of them. Where no owners are recorded, that is all. */
  ownedIn<T extends object>(body: T, child: StoredObject, manager: string): T {
    if (!child.metadata.managedFields?.length) return this.keptIn(body, child);
    return this.#withValues(body, child, (keys) => {
      let ownership = fieldsOf(manager, child.metadata);
      for (const key of keys) {
        // The body replaces an atomic value whole, so it must hold every part of it.
        if (isAtomic(ownership)) return valueAt(child, keys);
        ownership = ownershipOfField(ownership, key);
      }
      return ownedPart(valueAt(child, keys), ownership);
    });
  }

  /** The compiler cannot check a key of `data`, and a misspelt one would let a password change with every run. */
  assertKeysExist(body: object, child: object | undefined): void {
    const isUnknown = (names: Names): boolean => !keysIn(body, names) && !keysIn(child, names);
    const unknown = this.paths.find(
      (names) => this.#hasData && names[0] === "data" && names.length > 1 && isUnknown(names),
    );
    if (!unknown) return;
    const keys = Object.keys(valueAt(body, ["data"]) ?? {}).join(", ") || "none";
    const key = unknown.slice(1).join(".");
    throw new TerminalError(`once names the key "${key}", which the data lacks. Name only keys that it has: ${keys}.`);
  }

  /** A password that is new in this release, or was removed by hand, has no value to keep. */
  missingData(body: object, child: object): Names[] {
    if (!this.#hasData || this.paths.length === 0) return [];
    const steady = this.without(body);
    return Object.keys(valueAt(body, ["data"]) ?? {})
      .map((key) => ["data", key])
      .filter((keys) => valueAt(steady, keys) === undefined && valueAt(child, keys) === undefined);
  }

  #withValues<T extends object>(body: T, child: object, valueOf: (keys: Names) => unknown): T {
    const kept = this.paths.reduce((merged, names) => {
      const keys = keysIn(child, names);
      const value = keys && valueOf(keys);
      return keys && value !== undefined ? withField(merged, keys, value) : merged;
    }, this.without(body));
    return this.missingData(body, child).reduce((merged, keys) => withField(merged, keys, valueAt(body, keys)), kept);
  }
}
