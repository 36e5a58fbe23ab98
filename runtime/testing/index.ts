export { shareTestCluster, startTestCluster, type TestCluster } from "./cluster.js";
export { checkConvergence, type ConvergenceOptions } from "./convergence.js";
export { type Sandbox, withSandbox } from "./sandbox.js";
