export { type ConfigSource, configHash } from "./config-hash.js";
export { recordedHash, trackSources } from "./recorded-hashes.js";
export { podUses, type SourceRef } from "./references.js";
export { type ReloadOptions, reloadWorkload } from "./reload.js";
export { type RolloutStatus, rolloutStatus, type RolloutWorkload } from "./rollout-status.js";
export { findPodTemplate, type WorkloadStrategy } from "./strategy.js";
export { type SuperviseOptions, superviseWorkloads } from "./supervise.js";
export { updateWorkload, type UpdateWorkloadOptions } from "./update.js";
