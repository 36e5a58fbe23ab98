// The types of `dynamicKinds` and `ctx.applyAll`.
import type { ObjectRef } from "../../resource/metadata.js";

/** The bounds of what `ctx.applyAll` may apply. They give the RBAC. */
export interface DynamicKinds {
  /** API groups, with `""` for the core group. `"*"` allows all. */
  readonly groups: "*" | readonly string[];
  /** Allows only this one of the two ways to apply, and leaves out the RBAC of the other. */
  readonly only?: "serviceAccount" | "asOperator" | undefined;
}

/** Options of `applyAll`, in any cluster. */
export interface ApplyAllOptions {
  /** Takes over existing objects of these names that no controller owns. */
  readonly adopt?: boolean | undefined;
  /** Deletes a Job and creates it again when an immutable field has changed. */
  readonly recreate?: boolean | undefined;
}

/** Whose rights apply. A bare name is of an account in the resource's namespace. */
export type Rights =
  | { readonly serviceAccount: string | ObjectRef; readonly asOperator?: undefined }
  | { readonly asOperator: true; readonly serviceAccount?: undefined };

/** What `ctx.prune` deletes only on request, since each takes data with it. */
export interface PruneOptions {
  readonly persistentVolumeClaims?: boolean | undefined;
  /** Those that `applyAll` made, with all that is in them. */
  readonly namespaces?: boolean | undefined;
  /** Those that `applyAll` made, with all of their instances. */
  readonly customResourceDefinitions?: boolean | undefined;
}
