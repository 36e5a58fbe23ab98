// The whole objects that go with one watch's stubs.
// Promise: a body is given out only for the very version that it is of, and a wanted one is never dropped.
import { keyOf, type StoredObject } from "../resource/metadata.js";
import type { Interests } from "./interests.js";
import type { UnusedObjectBudget } from "./unused-object-budget.js";

export function isSameVersion({ metadata: a }: StoredObject, other: StoredObject | undefined): boolean {
  return a.resourceVersion === other?.metadata.resourceVersion && a.uid === other.metadata.uid;
}

export class Bodies {
  readonly #interests: Interests;
  readonly #unusedObjects: UnusedObjectBudget;
  readonly #byKey = new Map<string, StoredObject>();

  constructor(interests: Interests, unusedObjects: UnusedObjectBudget) {
    this.#interests = interests;
    this.#unusedObjects = unusedObjects;
  }

  of(stub: StoredObject): StoredObject | undefined {
    const body = this.latest(keyOf(stub.metadata));
    return isSameVersion(stub, body) ? body : undefined;
  }

  /** Of whatever version. */
  latest(key: string): StoredObject | undefined {
    return this.#byKey.get(key);
  }

  received(body: StoredObject): void {
    const key = keyOf(body.metadata);
    const older = this.#byKey.get(key);
    if (older) this.#unusedObjects.release(older);
    this.#byKey.set(key, body);
    this.review(key);
  }

  /** The watch now has this stub under the key, or nothing. */
  follow(key: string, stub: StoredObject | undefined): void {
    const body = this.#byKey.get(key);
    if (!body || isSameVersion(body, stub)) return;
    this.#unusedObjects.release(body);
    this.#byKey.delete(key);
  }

  /** Makes the body a spare if nobody wants it. */
  review(key: string): void {
    const body = this.#byKey.get(key);
    if (body && !this.#interests.wants(body)) this.#unusedObjects.admit(body, this.#evict);
  }

  /** The watch has ended, and its spares make way. */
  releaseAll(): void {
    for (const body of this.#byKey.values()) this.#unusedObjects.release(body);
  }

  /** Someone may have come to want it meanwhile. */
  readonly #evict = (body: StoredObject): void => {
    if (!this.#interests.wants(body)) this.#byKey.delete(keyOf(body.metadata));
  };
}
