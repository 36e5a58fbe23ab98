import { compareText, digest, formatPath, isObject } from "../../runtime/core/json.js";
import { describe, type StoredObject } from "../../runtime/resource/metadata.js";
import { REMOTE } from "../fault-injector.js";
import type { Sandbox } from "../sandbox.js";

interface Entry {
  readonly kind: string;
  /** Each leaf's value, by its path. */
  readonly fields: ReadonlyMap<string, string>;
}

/** A sandbox's objects by name, without what differs between any two runs. */
export type Snapshot = ReadonlyMap<string, Entry>;

const BOOKKEEPING =
  /^metadata\.(resourceVersion|generation|managedFields|annotations\["(deployment|deprecated\.daemonset)\.)|(^|\.)observedGeneration$/;
const TIME = /\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]\d\d:\d\d)/g;
const UUID = /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g;
const MAX_DIFFERENCES = 12;

function leaves(value: unknown, path: (string | number)[]): [string, unknown][] {
  if (Array.isArray(value)) {
    const typeOf = (item: unknown): string => (isObject(item) ? String(item.type) : "");
    const items: unknown[] =
      path.at(-1) === "conditions" ? value.toSorted((a, b) => compareText(typeOf(a), typeOf(b))) : value;
    return items.flatMap((item, index) => leaves(item, [...path, index]));
  }
  if (!isObject(value)) return [[formatPath(path), value]];
  return Object.entries(value).flatMap(([key, item]) => leaves(item, [...path, key]));
}

/** `text` as it would be in any run. */
export function neutralText(sandbox: Sandbox, text: string): string {
  return text.replaceAll(sandbox.namespace, "<sandbox>").replace(TIME, "<time>").replace(UUID, "<uid>");
}

export function nameInSnapshot(sandbox: Sandbox, path: string, object: StoredObject): string {
  const where = path.startsWith(REMOTE) ? " in the second cluster" : "";
  return neutralText(sandbox, describe(object, object.metadata)) + where;
}

export function takeSnapshot(sandbox: Sandbox, objects: ReadonlyMap<string, StoredObject>): Snapshot {
  const neutral = (text: string): string => neutralText(sandbox, text);
  const entryOf = (path: string, object: StoredObject): Entry => {
    // A status that the cluster's own controllers write depends on timing.
    const counts = (field: string): boolean =>
      !BOOKKEEPING.test(field) && (sandbox.statusWritten.has(path) || !/^status\b/.test(field));
    const secret = (field: string): boolean =>
      object.kind === "Secret" && /^(data|metadata\.annotations)\b/.test(field);
    const fields = leaves(object, []).filter(([field]) => counts(field));
    const text = (field: string, value: unknown): string =>
      secret(field) ? `(hidden, ${digest(value, 6)})` : neutral(JSON.stringify(value));
    return { kind: object.kind, fields: new Map(fields.map(([field, value]) => [neutral(field), text(field, value)])) };
  };
  return new Map([...objects].map(([path, object]) => [nameInSnapshot(sandbox, path, object), entryOf(path, object)]));
}

/** What two clean runs agree on. What they do not, such as a random name or an allocated address, is not compared. */
export class Expectation {
  readonly #first: Snapshot;
  readonly #second: Snapshot;
  readonly #ignore: readonly string[];

  constructor(first: Snapshot, second: Snapshot, ignore: readonly string[]) {
    this.#first = first;
    this.#second = second;
    this.#ignore = ignore;
  }

  /** Whether every run has an object of this name. */
  hasStable(name: string): boolean {
    return this.#first.has(name) && this.#second.has(name);
  }

  /** Whether every run must have the same value in this field, or lack it alike. */
  compares(name: string, field: string): boolean {
    const agreed = this.#first.get(name)?.fields.get(field) === this.#second.get(name)?.fields.get(field);
    return agreed && !this.#ignore.some((prefix) => field.startsWith(prefix));
  }

  differences(actual: Snapshot): string[] {
    const found: string[] = [];
    for (const [name, { fields }] of this.#first) {
      if (!this.hasStable(name)) continue;
      const got = actual.get(name)?.fields;
      if (!got) found.push(`${name} is missing`);
      for (const field of got ? new Set([...fields.keys(), ...got.keys()]) : []) {
        if (!this.compares(name, field) || fields.get(field) === got?.get(field)) continue;
        found.push(`${name}: ${field} is ${brief(got?.get(field))}, but ${brief(fields.get(field))} in the clean run`);
      }
    }
    const others = (snapshot: Snapshot, kind: string): string[] =>
      [...snapshot].flatMap(([name, entry]) => (entry.kind === kind && !this.hasStable(name) ? name : []));
    for (const kind of new Set([...this.#first.values(), ...actual.values()].map((entry) => entry.kind))) {
      const [wanted, got] = [others(this.#first, kind).length, others(actual, kind)];
      if (got.length > wanted) {
        found.push(
          `a duplicate or leaked ${kind}: the clean run has ${wanted} like these, and this one ${got.length}: ${got.join(", ")}`,
        );
      }
      if (got.length < wanted) {
        found.push(`${wanted - got.length} of the clean run's ${kind} objects with random names are missing`);
      }
    }
    return found.length > MAX_DIFFERENCES
      ? [...found.slice(0, MAX_DIFFERENCES), `and ${found.length - MAX_DIFFERENCES} more`]
      : found;
  }
}

export function brief(json: string | undefined): string {
  return json === undefined ? "absent" : json.length > 160 ? `${json.slice(0, 157)}...` : json;
}
