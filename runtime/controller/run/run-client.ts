// `ctx.client`. It tells the journal which objects it rewrote, so that a loop is found whichever way its writes go.
import { Client } from "../../client/client.js";
import type { ApplyOptions, PatchOptions, UpdateOptions, WriteOptions } from "../../client/options.js";
import { type Draft, type Input, type Kind, type ObjectInit, type Stored } from "../../resource/kind.js";
import type { ObjectRef } from "../../resource/metadata.js";
import type { Run } from "./run.js";

export class RunClient extends Client {
  readonly #run: Run;

  constructor(run: Run) {
    super(run.cluster.client.parts);
    this.#run = run;
  }

  override replace<K extends Kind>(kind: K, object: Input<K>, options?: WriteOptions): Promise<Stored<K>> {
    return this.#noting(kind, object.metadata, options, () => super.replace(kind, object, options));
  }

  override apply<K extends Kind>(kind: K, object: Input<K>, options?: ApplyOptions): Promise<Stored<K>> {
    return this.#noting(kind, object.metadata, options, () => super.apply(kind, object, options));
  }

  override patch<K extends Kind>(kind: K, ref: ObjectRef, options: PatchOptions): Promise<Stored<K>> {
    return this.#noting(kind, ref, options, () => super.patch(kind, ref, options));
  }

  override update<K extends Kind>(
    kind: K,
    ref: ObjectRef,
    change: (draft: Draft<Stored<K>>) => boolean | void | Promise<boolean | void>,
    options?: UpdateOptions,
  ): Promise<Stored<K> | undefined> {
    return this.#noting(kind, ref, options, () => super.update(kind, ref, change, options));
  }

  #noting<T>(
    kind: Kind,
    given: ObjectInit["metadata"],
    options: WriteOptions | undefined,
    write: () => Promise<T>,
  ): Promise<T> {
    const namespace = kind.scope === "Namespaced" ? (given?.namespace ?? this.namespace) : undefined;
    const ref = { name: given?.name ?? "", namespace };
    return this.#run.notingRewrite(kind, ref, options?.subresource, write);
  }
}
