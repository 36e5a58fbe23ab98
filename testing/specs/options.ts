import type { Controller } from "../../runtime/controller/define/definition.js";
import type { MaybePromise } from "../../runtime/core/async.js";
import type { Webhook } from "../../runtime/operator/webhooks.js";
import type { ObjectInit } from "../../runtime/resource/kind.js";
import type { Sandbox, SandboxOptions } from "../sandbox.js";

export const SEED_VARIABLE = "KUBEWRIGHT_SPEC_SEED";
export const CASE_VARIABLE = "KUBEWRIGHT_SPEC_CASE";

/** Options of `checkSpecs`. A field is named as in `spec.ports[].name`, with `[]` for any item of a list. */
export interface SpecCheckOptions extends SandboxOptions {
  /** The specs are of the first one's kind. */
  readonly controllers: readonly Controller[];
  /** A YAML file, or objects: one resource that works, and all that it needs. */
  readonly sample: string | readonly ObjectInit[];
  /** A spec that one of these refuses is not tried. */
  readonly webhooks?: readonly Webhook[] | undefined;
  /** The only values to try for these fields, besides the sample's. */
  readonly values?: Readonly<Record<string, readonly unknown[]>> | undefined;
  /** Fields that keep the sample's value. */
  readonly fixed?: readonly string[] | undefined;
  /** Paths in any object that may depend on what came before, such as `status.previousImage`. */
  readonly ignore?: readonly string[] | undefined;
  /** Gives what else must not depend on it, such as the state of a system outside the cluster. */
  readonly observe?: ((sandbox: Sandbox) => MaybePromise<unknown>) | undefined;
  /** Runs before each sandbox, to reset such a system. */
  readonly reset?: (() => MaybePromise<unknown>) | undefined;
  /** Runs in each new sandbox before the controllers start, as to call `onExec`. */
  readonly prepare?: ((sandbox: Sandbox) => MaybePromise<unknown>) | undefined;
  /** How many changes of spec to try. Default: 20. */
  readonly cases?: number | undefined;
  /** The same seed gives the same cases. Default: the variable `KUBEWRIGHT_SPEC_SEED`, or 1. */
  readonly seed?: number | undefined;
  /** Sandboxes at once. Default: 4, or 1 where they may share something. */
  readonly concurrency?: number | undefined;
}

/** What a passed check covered. */
export interface SpecCheckReport {
  /** How many changes of spec were tried. One that the server or admission does not allow is not counted. */
  readonly cases: number;
  /** Fields whose change made no difference to anything. The controller may have forgotten them. */
  readonly changedNothing: readonly string[];
  /** Fields that no case changed. Give more `cases`, or `values` for those whose values cannot be guessed. */
  readonly notTried: readonly string[];
}
