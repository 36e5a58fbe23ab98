// Only generated code imports this. Its names are fixed, as users' projects hold that code.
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
