// What is written to clusters. Later releases must read all of it.

/** Reloader's, kept as they are so that existing workloads need no edit. */
export const LAST_RELOADED_FROM = "reloader.stakater.com/last-reloaded-from";
export const ROLLOUT_STRATEGY = "reloader.stakater.com/rollout-strategy";
export const PAUSE_PERIOD = "deployment.reloader.stakater.com/pause-period";
export const PAUSED_AT = "deployment.reloader.stakater.com/paused-at";

/** On a workload: JSON from `configmap/<name>` or `secret/<name>` to the hash that its pods run with. */
export const CONFIG_HASHES = "kubewright.dev/config-hashes";
/** Starts a label on a Deployment that repeats one entry of that record. A digest of the entry's key ends it. */
export const CONFIG_HASH_PREFIX = "config-hash.kubewright.dev/";
/** On a CronJob: `<number>:<digest>` of the last change that started a Job. On that Job: the same. */
export const LAST_CHANGE = "kubewright.dev/last-change";
/** On a recreated Job: the id of the replacement that made it. Also its finalizer, until its saved copy knows of it. */
export const REPLACEMENT_ID = "kubewright.dev/replacement";
/** A label on the ConfigMap that holds a saved manifest. Its value is the format's version. */
export const SAVED_WORKLOAD = "kubewright.dev/saved-workload";
/** On that ConfigMap: set by whoever takes over an unfinished replacement. */
export const RESUMED_BY = "kubewright.dev/resumed-by";
/** On that ConfigMap: set once the new workload has been created. */
export const CREATED = "kubewright.dev/created";
