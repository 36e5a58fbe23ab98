import type { JsonObject } from "../../core/json.js";
import { type Checked, checkResource } from "../../schema/check-resource.js";
import type { Version } from "./definition.js";

/** Judges an object by a version's schema and CEL rules. The status counts as any other field here. */
export function checkAt({ kind, schema }: Version, object: JsonObject, old?: JsonObject): Promise<Checked> {
  const rest = { isServed: true, isStorage: true, isNamespaced: true, hasStatusSubresource: false };
  const version = { apiVersion: kind.apiVersion, kind: kind.kind, schema, scale: undefined, deprecation: undefined };
  return checkResource({ ...version, ...rest }, object, { old });
}
