/**
 * Updates of others' workloads.
 *
 * @module kubewright/workloads
 */
export { findPodTemplate } from "./pod-template.js";
export { type ConfigSource, configHash } from "./reload/config-hash.js";
export { recordedHash, trackSources } from "./reload/recorded-hashes.js";
export { podUses, type SourceRef } from "./reload/references.js";
export { type ReloadOptions, reloadWorkload } from "./reload/reload.js";
export { type RolloutStatus, rolloutStatus, type RolloutWorkload } from "./rollout-status.js";
export type { WorkloadStrategy } from "./strategies/strategy.js";
export { type SuperviseOptions, superviseWorkloads } from "./supervise.js";
export { updateWorkload, type UpdateWorkloadOptions } from "./update.js";
