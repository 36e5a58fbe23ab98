// Whether one watch, of one of several namespaces, can be relied on. One that cannot must not hold up the others.
import { deferred } from "../core/async.js";
import { isForbidden } from "../core/predicates.js";

export class Access {
  readonly #onChange: () => void;
  #nextFailure = deferred();
  #lists = 0;
  #failure: Error | undefined;

  constructor(onChange: () => void) {
    this.#onChange = onChange;
  }

  /** Why the watch is set aside. Its store may then lack anything, or hold what has gone. */
  get failure(): Error | undefined {
    return this.#failure;
  }

  /** Resolves when `list` does, or when it fails and the watch is set aside. The list is then still retried. */
  async attempt(list: Promise<void>): Promise<void> {
    this.#lists++;
    await Promise.race([list.finally(() => this.#lists--), this.#nextFailure.promise]);
  }

  /** A store that is merely behind is still used, as in a watch of all namespaces. */
  failed(failure: Error): void {
    if (this.#lists === 0 && !isForbidden(failure.cause)) return;
    this.#failure = failure;
    this.#nextFailure.resolve();
    this.#nextFailure = deferred();
    this.#onChange();
  }

  recovered(): void {
    if (!this.#failure) return;
    this.#failure = undefined;
    this.#onChange();
  }
}
