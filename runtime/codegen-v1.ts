// Only generated code imports this. It may grow but never change, so that old output runs on a newer runtime.
export { ConditionUpdater, StatusUpdater } from "./reconcile/status-updater.js";
export { Resource } from "./resource/kind.js";
export type { NamespacedMeta, ObjectMeta, StoredMeta } from "./resource/metadata.js";
export type {
  EmbeddedResource,
  EmptyMeta,
  EmptyObject,
  Inherited,
  IntOrString,
  OpenObject,
  StoredEmbeddedResource,
} from "./resource/schema-types.js";
