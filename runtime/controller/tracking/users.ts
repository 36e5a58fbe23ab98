// The resources that use something which is open only for them, such as a watch.
import { SetMap } from "../../core/collections.js";
import type { Reader } from "./watched-kind.js";

export class Users {
  readonly #onUnused: () => void;
  readonly #purposes = new SetMap<Reader, string>();

  constructor(onUnused: () => void) {
    this.#onUnused = onUnused;
  }

  resourceKeys(): Set<string> {
    return new Set([...this.#purposes.keys()].map(({ resourceKey }) => resourceKey));
  }

  add(reader: Reader, purpose: string): void {
    this.#purposes.add(reader, purpose);
  }

  delete(reader: Reader, purpose: string): void {
    this.#purposes.delete(reader, purpose);
    if (this.#purposes.size === 0) this.#onUnused();
  }
}
