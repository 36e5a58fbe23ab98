/**
 * Tests of controllers and webhooks.
 *
 * @module kubewright/testing
 */
export { shareTestCluster, startTestCluster, type TestCluster } from "../tooling/control-plane/cluster.js";
export { checkConvergence } from "./convergence/check.js";
export type { ConvergenceOptions } from "./convergence/options.js";
export { checkSpecs } from "./specs/check-specs.js";
export type { SpecCheckOptions, SpecCheckReport } from "./specs/options.js";
export { type Sandbox, withSandbox } from "./sandbox.js";
export type { ExecCall, ExecHandler } from "../tooling/control-plane/kubelet/exec-handler.js";
export { reconcileOnce, type ReconcileOnceOptions, type RunRecord } from "./reconcile-once.js";
export { admit, type AdmitOptions, type AdmitRecord } from "./webhooks/admit.js";
export { checkRoundTrips, type RoundTripOptions } from "./webhooks/check-round-trips.js";
export type { GivenCluster } from "../tooling/simulation/given-remotes.js";
