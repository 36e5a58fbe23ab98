export { shareTestCluster, startTestCluster, type TestCluster } from "./cluster.js";
export { checkConvergence } from "./convergence/check.js";
export type { ConvergenceOptions } from "./convergence/options.js";
export { type Sandbox, withSandbox } from "./sandbox.js";
export type { ExecCall, ExecHandler } from "./kubelet/exec-handler.js";
export { reconcileOnce, type ReconcileOnceOptions, type RunRecord } from "./once/reconcile-once.js";
export { admit, type AdmitOptions, type AdmitRecord } from "./webhooks/admit.js";
export { checkRoundTrips, type RoundTripOptions } from "./webhooks/check-round-trips.js";
