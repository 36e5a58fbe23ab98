// The objects of one `reconcileOnce`, in the place of the caches. They hold just what was given, and what the run wrote.
import type { Cache } from "../../runtime/cache/cluster.js";
import { withEncodedData } from "../../runtime/controller/children/desired-child.js";
import { timestamp } from "../../runtime/core/clock.js";
import { cloneJson, digest } from "../../runtime/core/json.js";
import { cachedForm } from "../../runtime/informer/cached-form.js";
import { isSecret, type Kind, kindId, type ObjectId, objectId, type ObjectInit } from "../../runtime/resource/kind.js";
import { controllerOf, type ObjectRef, type StoredObject } from "../../runtime/resource/metadata.js";

export class GivenObjects {
  readonly #namespace: string;
  readonly #nowMs: number;
  readonly #objects = new Map<ObjectId, StoredObject>();
  #version = 1;

  constructor(namespace: string, nowMs: number) {
    this.#namespace = namespace;
    this.#nowMs = nowMs;
  }

  get(kind: Kind, ref: ObjectRef): StoredObject | undefined {
    return this.#objects.get(objectId(kind, ref));
  }

  all(kind: Kind, namespace: string | undefined): StoredObject[] {
    const isHere = ({ metadata }: StoredObject): boolean => namespace === undefined || metadata.namespace === namespace;
    return [...this.#objects.values()].filter((object) => kindId(object) === kindId(kind) && isHere(object));
  }

  /** Fills in what every stored object has. A uid follows from the name, so one run's children are the next one's too. */
  completed(kind: Kind, given: ObjectInit): StoredObject {
    const { metadata = {}, ...fields } = cloneJson(given);
    const name =
      metadata.name ??
      `${metadata.generateName ?? kind.kind.toLowerCase()}${metadata.generateName ? this.#version : ""}`;
    const ref = { name, namespace: kind.scope === "Namespaced" ? (metadata.namespace ?? this.#namespace) : undefined };
    const filled = { uid: digest(objectId(kind, ref)), generation: 1, creationTimestamp: timestamp(this.#nowMs) };
    const object = {
      ...fields,
      apiVersion: kind.apiVersion,
      kind: kind.kind,
      metadata: { ...filled, ...metadata, ...ref, resourceVersion: `${this.#version + 1}` },
    };
    return (isSecret(kind) ? withEncodedData(object) : object) as unknown as StoredObject;
  }

  put(kind: Kind, completed: StoredObject): StoredObject {
    const stored = cachedForm(kind, completed);
    this.#version++;
    this.#objects.set(objectId(kind, stored.metadata), stored);
    return stored;
  }

  remove(kind: Kind, ref: ObjectRef): void {
    this.#objects.delete(objectId(kind, ref));
  }

  cacheOf(kind: Kind, { isServed }: { readonly isServed: boolean }): Cache {
    const all = (namespace: string | undefined): StoredObject[] => (isServed ? this.all(kind, namespace) : []);
    const get = (ref: ObjectRef): StoredObject | undefined => (isServed ? this.get(kind, ref) : undefined);
    return {
      spec: { kind, labelSelector: "", metadataOnly: false },
      isServed,
      catchUp: () => Promise.resolve(),
      covers: () => true,
      assertCovers: () => undefined,
      peek: get,
      controlledBy: (uid) => all(undefined).filter((object) => controllerOf(object)?.uid === uid),
      load: (ref) => Promise.resolve(get(ref)),
      loadAll: (selection) => Promise.resolve(all(selection.namespace).filter((object) => selection.selects(object))),
      managedFieldsOf: () => undefined,
      wasRestored: () => false,
      noteLive: () => undefined,
    };
  }
}
