import type { JsonObject } from "../../runtime/core/json.js";
import type { JsonSchema } from "../../runtime/schema/schema.js";

export type Scalar = string | number | boolean;

interface Common {
  readonly description: string;
  /** Undefined when there is none. */
  readonly default: unknown;
  readonly nullable: boolean;
  /** The schema as it was written, with the types of its keywords unchecked. */
  readonly constraints: JsonSchema;
}

export interface ScalarSchema extends Common {
  readonly type: "string" | "integer" | "number" | "boolean" | "int-or-string" | "any";
  /** The values that can pass validation, if the schema lists them. */
  readonly enum: readonly Scalar[] | undefined;
}

export interface ArraySchema extends Common {
  readonly type: "array";
  readonly items: Schema;
}

export interface ObjectSchema extends Common {
  readonly type: "object";
  readonly properties: ReadonlyMap<string, Schema>;
  readonly required: ReadonlySet<string>;
  /** The schema of every other key. Undefined for a closed object. */
  readonly others: Schema | undefined;
  /** Whether this is a whole Kubernetes object, with `apiVersion`, `kind` and `metadata`. */
  readonly embedded: boolean;
}

export type Schema = ScalarSchema | ArraySchema | ObjectSchema;

export interface CrdVersion {
  readonly name: string;
  readonly storage: boolean;
  /** The warning, if the version is deprecated. */
  readonly deprecation: string | undefined;
  readonly statusSubresource: boolean;
  readonly schema: ObjectSchema;
}

/** A validated CRD. Its names are safe as path segments. */
export interface Crd {
  readonly name: string;
  readonly group: string;
  readonly kind: string;
  readonly plural: string;
  readonly scope: "Namespaced" | "Cluster";
  /** The served versions. */
  readonly versions: readonly CrdVersion[];
  /** The CRD as it was read, to be installed or written out unchanged. */
  readonly manifest: JsonObject;
}

/** The version that a controller should use: the storage version if it is served. */
export function preferredVersion(crd: Crd): CrdVersion | undefined {
  const { versions } = crd;
  return (
    versions.find((it) => it.storage) ?? versions.findLast((it) => it.deprecation === undefined) ?? versions.at(-1)
  );
}
