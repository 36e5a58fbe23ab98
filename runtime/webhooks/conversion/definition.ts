// A conversion as the runtime knows it.
import type { JsonObject } from "../../core/json.js";
import type { Kind } from "../../resource/kind.js";
import type { JsonSchema } from "../../schema/schema.js";
import type { LargeIntegers } from "../large-integers.js";
import type { Shape } from "./shape.js";

export type Converter = (body: JsonObject) => unknown;

export interface Write {
  readonly object: JsonObject;
  /** Undefined for a create. */
  readonly old: JsonObject | undefined;
}

/** What a class's `~schema` holds. */
export type ClassSchema = JsonSchema & { readonly "~storage"?: boolean };

export interface Version {
  readonly kind: Kind;
  /** Such as `v1`. */
  readonly name: string;
  readonly schema: JsonSchema;
  readonly shape: Shape;
  /** False only if its class says that the CRD stores another version. */
  readonly mayBeStorage: boolean;
}

export interface SpokeVersion extends Version {
  readonly toHub: Converter;
  readonly fromHub: Converter;
}

export interface ConversionDefinition {
  readonly type: "conversion";
  /** The CRD's. */
  readonly name: string;
  readonly kind: Kind;
  readonly hub: Version;
  readonly spokes: readonly SpokeVersion[];
  /** Why a write must be refused. Only an image with a conversion holds that code, and the CEL that it needs. */
  checkWrite(write: Write, json?: LargeIntegers): Promise<string | undefined>;
}
