// What a cache asks of an object before it takes it. An API server sends no other, but a second cluster may be anything.
import { isObject } from "../core/json.js";
import type { StoredObject } from "../resource/metadata.js";

type Test = (value: unknown) => boolean;

const isText: Test = (value) => typeof value === "string";
const isMap: Test = (value) => isObject(value) && Object.values(value).every(isText);
const isListOf =
  (test: Test): Test =>
  (value) =>
    Array.isArray(value) && value.every(test);
const hasTexts =
  (...keys: string[]): Test =>
  (value) =>
    isObject(value) && keys.every((key) => isText(value[key]));

const FIELDS = Object.entries({
  name: isText,
  namespace: isText,
  uid: isText,
  resourceVersion: isText,
  deletionTimestamp: isText,
  generation: Number.isInteger,
  labels: isMap,
  annotations: isMap,
  finalizers: isListOf(isText),
  ownerReferences: isListOf(hasTexts("apiVersion", "kind", "name", "uid")),
  managedFields: isListOf(isObject),
});

/** The first field of its metadata that has the wrong type. */
export function malformedField({ metadata }: StoredObject): string | undefined {
  const given = metadata as unknown as Record<string, unknown>;
  return FIELDS.find(([key, test]) => given[key] !== undefined && given[key] !== null && !test(given[key]))?.[0];
}

/** The message holds nothing that the server has sent. */
export function assertWellFormed(object: StoredObject): void {
  const field = malformedField(object);
  if (field) throw new Error(`the server sent an object whose metadata.${field} has the wrong type`);
}
