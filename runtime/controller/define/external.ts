// What a user gives to `defineExternal`, and the types that follow from it.
import type { MaybePromise } from "../../core/async.js";

/** What each of an external's four functions gets. Annotate one of them with it, to give `deps` its type. */
export interface ExternalCall<Deps = unknown> {
  readonly key: string;
  /** What `create` or `find` gave as the id. Under `foundBy: "id"`, only `create` is called without one. */
  readonly id: string | undefined;
  /** A random string that is recorded before `create`. Use it as a tag, or as an idempotency token. */
  readonly mark: string;
  /** What the controller's `setup` returned. */
  readonly deps: Deps;
  readonly signal: AbortSignal;
}

/** What `find` gives for a thing that exists. */
export interface Found<State> {
  readonly state: State;
  readonly id?: string | undefined;
  /** The mark that the thing carries. Under `foundBy: "mark"`, it is ours only if this is our mark. */
  readonly mark?: string | undefined;
}

/** Externals that are given the same object share it, as for one account of a provider. */
export interface CallLimit {
  readonly perSecond?: number | undefined;
  readonly concurrency?: number | undefined;
}

/** Given to `defineExternal` for all its things, or to `ctx.ensure` for one. */
export interface ThingOptions {
  /** Lets it be replaced, pruned and made again. By default a thing is precious, and none of those is done. */
  readonly disposable?: boolean | undefined;
  /** Takes a thing that exists already, unless another resource has it. */
  readonly adopt?: boolean | undefined;
  /** Whether it goes with its resource. Default: `keep` for what was adopted, and otherwise `delete`. */
  readonly onDelete?: "delete" | "keep" | undefined;
}

/** Options of `ctx.ensure`. */
export interface EnsureOptions extends ThingOptions {
  /** Names one of several precious things of this external, so that a change of its key can be noticed. */
  readonly as?: string | undefined;
}

/** The options of `defineExternal`. Write `find` before the functions that get its `state`. */
export interface ExternalOptions<Want, State, Deps, Name extends string> extends ThingOptions {
  /** It is recorded, so it must not change. */
  readonly name: Name;
  /** `key` if we choose the thing's name, `mark` if it can hold a tag, and `id` if only its own id finds it. */
  readonly foundBy: "key" | "mark" | "id";
  /** Two wants with one key are one thing. It is recorded and shown, so it must hold no secret. */
  readonly key: (want: Want) => string;
  /** It only reads. Undefined means that the thing does not exist, so throw if that is unknown. */
  readonly find: (call: ExternalCall<Deps>) => MaybePromise<Found<State> | undefined>;
  /**
   * Throw a `TerminalError` only if nothing was made. Of an object that it returns, only `id` is used.
   * Under `foundBy: "key"` it must fail if the thing exists, with the status 409 or the words "already exists".
   */
  readonly create: (
    want: Want,
    call: ExternalCall<Deps>,
  ) => MaybePromise<(object & { readonly id?: string | undefined }) | void>;
  /** Without it, a thing that differs keeps its resource not ready. */
  readonly update?: (want: Want, call: ExternalCall<Deps> & { readonly state: State }) => unknown;
  readonly delete: (call: ExternalCall<Deps> & { readonly state: State }) => unknown;
  /** Default: each field of `want` that `state` also has is equal, and each other is as it was last sent. */
  readonly isCurrent?: (want: Want, state: State) => boolean;
  /** False while the thing is being made or changed. Default: true. */
  readonly isReady?: (state: State) => boolean;
  /** For `foundBy: "id"`: a second `create` with the same mark makes nothing, and gives the same id. */
  readonly repeatable?: boolean | undefined;
  /** How long after a `create` the thing may still be missing from `find`. Default: 10 s. */
  readonly appearsWithinMs?: number | undefined;
  /** How often each thing is looked at. Default: 5 minutes. */
  readonly pollMs?: number | undefined;
  /** It holds for the calls of all resources in a process. */
  readonly limit?: CallLimit | undefined;
}

/** A type of thing outside the cluster. Get one from `defineExternal`. */
export interface External<in Want = never, out State = unknown, in Deps = never, out Name extends string = string> {
  readonly name: Name;
  /** Carries types only. It has no value at run time. */
  readonly "~types"?: (want: Want, deps: Deps) => State;
}

export type WantOf<E> = E extends External<infer Want> ? Want : never;
export type StateOf<E> = E extends External<never, infer State> ? State : never;

/** An external as the runtime knows it. */
export type ExternalDefinition = ExternalOptions<unknown, unknown, unknown, string>;
