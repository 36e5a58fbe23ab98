/**
 * What `defineController` takes, and what your code is given. You import none of these names, as TypeScript infers them.
 *
 * - `ControllerOptions` has the options.
 * - `FinalizeContextOf` has the members of `ctx` that both `finalize` and `reconcile` have.
 * - `ContextOf` has those of `reconcile`.
 *
 * @module controller
 */
export type {
  ChildOptions,
  ContextListOptions,
  ContextOf,
  FinalizeContextOf,
  RemoteCluster,
  RequireOptions,
} from "../runtime/controller/define/context-types.js";
export type {
  ApplyAllOptions,
  DynamicKinds,
  PruneOptions,
  Rights,
} from "../runtime/controller/define/dynamic-kinds.js";
export type { CallLimit, EnsureOptions, ExternalOptions, Found } from "../runtime/controller/define/external.js";
export type { ControllerOptions, RbacRule, RunReadiness, SetupContext } from "../runtime/controller/define/options.js";
export type { ClusterOptions, RemoteOptions } from "../runtime/controller/define/remote.js";
export type { ConditionEditor, StatusEditor } from "../runtime/reconcile/status-edits.js";
