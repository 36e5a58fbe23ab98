// The objects that a test says are in the cluster.
import { withEncodedData } from "../../runtime/controller/children/desired-child.js";
import { timestamp } from "../../runtime/core/clock.js";
import { cloneJson, digest } from "../../runtime/core/json.js";
import { cachedForm } from "../../runtime/informer/cached-form.js";
import { isSecret, type Kind, kindId, type ObjectId, objectId, type ObjectInit } from "../../runtime/resource/kind.js";
import type { ObjectRef, StoredObject } from "../../runtime/resource/metadata.js";
import type { BaseObjects } from "./overlay-cache.js";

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

  /** As `completed`, with a version that nothing has had. */
  nextVersion(kind: Kind, written: ObjectInit): StoredObject {
    const object = this.completed(kind, written);
    this.#version++;
    return object;
  }

  put(kind: Kind, completed: StoredObject): StoredObject {
    const stored = cachedForm(kind, completed);
    this.#version++;
    this.#objects.set(objectId(kind, stored.metadata), stored);
    return stored;
  }

  baseOf(kind: Kind, isServed: boolean): BaseObjects {
    const all = (namespace?: string): StoredObject[] => this.all(kind, namespace);
    return { isServed, covers: () => true, get: (ref) => this.get(kind, ref), all, controlledBy: () => all() };
  }
}
