// The types of `ctx` in admission.
import type { Logger } from "../../core/logger.js";
import type { Kind, Stored } from "../../resource/kind.js";
import type { ObjectMeta, ObjectRef } from "../../resource/metadata.js";
import type { Selector } from "../../resource/selector.js";
import type { Unchecked } from "../unchecked.js";
import type { PathIn } from "./field-path.js";

type Readable<C, Reads> = C & NoInfer<Reads | "declare this kind in reads">;

/** Who is writing, as the API server says. */
export interface User {
  readonly username: string;
  readonly groups: readonly string[];
  readonly uid?: string | undefined;
  readonly extra?: Readonly<Record<string, readonly string[]>> | undefined;
}

/** What `mutate` edits. The schema has not checked it yet, and a new object may have no name. */
export type MutableObject<K extends Kind> = Unchecked<Omit<Stored<K>, "metadata">> & {
  metadata: Unchecked<ObjectMeta>;
};

/** What `validate` gets. It has passed the schema and has its defaults, but a new one has no `resourceVersion`. */
export type AdmittedObject<K extends Kind> = Omit<Stored<K>, "metadata"> & {
  readonly metadata: Omit<Stored<K>["metadata"], "resourceVersion"> & Pick<ObjectMeta, "resourceVersion">;
};

/** The `ctx` of `mutate`. `Reads` is a union of the kinds that it may read. */
export interface MutateContext<K extends Kind, Reads = never> {
  /** The stored object. Undefined on a create. */
  readonly old: Stored<K> | undefined;
  readonly user: User;
  readonly dryRun: boolean;
  readonly log: Logger;
  /** Aborted when the API server has stopped waiting. */
  readonly signal: AbortSignal;
  /** Reads from the server, and not from a cache. The namespace defaults to the request's. */
  get<C extends Kind>(kind: Readable<C, Reads>, ref: string | ObjectRef): Promise<Stored<C> | undefined>;
  /** Lists from the server. The namespace defaults to the request's. */
  list<C extends Kind>(kind: Readable<C, Reads>, options?: LiveListOptions): Promise<Stored<C>[]>;
  /** Shown to the writer, whether or not the write is allowed. */
  warn(message: string): void;
  /** Refuses the write as forbidden, once the function has returned. */
  deny(message: string): void;
}

/** Options of `ctx.list` in admission. */
export interface LiveListOptions {
  readonly namespace?: string | undefined;
  readonly allNamespaces?: boolean | undefined;
  readonly labelSelector?: Selector;
}

/** The `ctx` of `validate` and `validateDelete`. */
export interface ValidateContext<K extends Kind, Reads = never> extends MutateContext<K, Reads> {
  /**
   * Refuses the write for one field, such as `spec.ports[0].name`. All such problems are reported together. On an update,
   * one that the stored object has too, at a field that is unchanged, is only a warning.
   */
  invalid<const Path extends string>(path: PathIn<Stored<K>, Path>, message: string): void;
}
