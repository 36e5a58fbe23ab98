// What the users of one cache need of it. Of all else it keeps only stubs.
import type { StoredObject } from "../resource/metadata.js";

export interface Interest {
  /** Whether the object must be kept whole. It looks only at what a stub has. */
  wants(object: StoredObject): boolean;
  /** Whether it can do without the kind. */
  readonly isOptional: boolean;
  /** Hears that an optional kind has come or gone. */
  presenceChanged(): void;
  /** Small annotations that stubs must have. */
  readonly annotations: readonly string[];
  /** Given by a user that has children of this kind. */
  readonly children?: ChildInterest | undefined;
}

export interface ChildInterest {
  /** Finds most of them in one list. */
  readonly labelSelector: string;
  /** Whether its `managedFields` must be kept. */
  isChild(object: StoredObject): boolean;
}

/** All are added before the cache starts. */
export class Interests {
  readonly #interests: Interest[] = [];
  #annotations: readonly string[] = [];
  #wantsEverything = false;

  get wantsEverything(): boolean {
    return this.#wantsEverything;
  }

  get areOptional(): boolean {
    return !this.#wantsEverything && this.#interests.every(({ isOptional }) => isOptional);
  }

  get annotations(): readonly string[] {
    return this.#annotations;
  }

  get childSelectors(): string[] {
    return this.#interests.flatMap(({ children }) => children?.labelSelector ?? []);
  }

  add(interest: Interest | "everything"): void {
    if (interest === "everything") {
      this.#wantsEverything = true;
      return;
    }
    this.#interests.push(interest);
    this.#annotations = [...new Set([...this.#annotations, ...interest.annotations])];
  }

  wants(object: StoredObject): boolean {
    return this.#interests.some((interest) => interest.wants(object));
  }

  presenceChanged(): void {
    for (const interest of this.#interests) interest.presenceChanged();
  }

  isChild(object: StoredObject): boolean {
    return this.#interests.some(({ children }) => children?.isChild(object));
  }
}
