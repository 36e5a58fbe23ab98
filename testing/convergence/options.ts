import type { Controller } from "../../runtime/controller/define/definition.js";
import type { MaybePromise } from "../../runtime/core/async.js";
import type { Sandbox, SandboxOptions } from "../sandbox.js";

export const REPLAY_VARIABLE = "KUBEWRIGHT_FAULT";

/** Options of `checkConvergence`. */
export interface ConvergenceOptions extends SandboxOptions {
  readonly controllers: readonly Controller[];
  /** The steps by name, in order, such as `create`, `change` and `delete`. The sandbox settles after each. */
  readonly scenario: Readonly<Record<string, (sandbox: Sandbox) => MaybePromise<unknown>>>;
  /** Runs at rest after each step. Throw if a system outside the cluster is not as it should be. */
  readonly invariant?: ((sandbox: Sandbox, step: string) => MaybePromise<unknown>) | undefined;
  /** Runs before each run of the scenario, to reset such a system. */
  readonly reset?: (() => MaybePromise<unknown>) | undefined;
  /** Paths that may differ from the clean run, such as `status.attempts`. */
  readonly ignore?: readonly string[] | undefined;
  /** Runs of the scenario at once. Default: 4, or 1 with externals, children beyond the namespace, `invariant` or `reset`, since runs may then share things. */
  readonly concurrency?: number | undefined;
  /** The id of the one fault to run. Default: the variable `KUBEWRIGHT_FAULT`, or all faults. */
  readonly replay?: string | undefined;
}
