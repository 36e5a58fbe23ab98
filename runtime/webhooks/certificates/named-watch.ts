import type { Client } from "../../client/client.js";
import { messageOf } from "../../core/errors.js";
import { createInformer, type Informer } from "../../informer/informer.js";
import type { Kind, Stored } from "../../resource/kind.js";

/** Follows one object, with only the rights that name it. */
export class NamedWatch<K extends Kind> {
  readonly kind: K;
  readonly name: string;
  readonly #informer: Informer<Stored<K>>;
  #hasListed = false;

  constructor(client: Client, kind: K, name: string, onChange: () => void, signal: AbortSignal) {
    this.kind = kind;
    this.name = name;
    const namespace = kind.scope === "Namespaced" ? client.namespace : undefined;
    this.#informer = createInformer(client, kind, { namespace, fieldSelector: `metadata.name=${name}` });
    this.#informer.on({ add: onChange, update: onChange, delete: onChange });
    const { initialized, done } = this.#informer.run({ signal });
    const listed = (): void => {
      this.#hasListed = true;
      onChange();
    };
    // Both reject only at the abort.
    void Promise.allSettled([initialized.then(listed), done]);
  }

  get object(): Stored<K> | undefined {
    return this.#informer.store.list()[0];
  }

  /** Empty once it is known whether the object exists. A later outage leaves what was known. */
  problems(): string[] {
    if (this.#hasListed) return [];
    const { failure } = this.#informer;
    return [`The ${this.kind.kind} ${this.name} has not been read yet. ${failure ? messageOf(failure) : ""}`.trim()];
  }
}
