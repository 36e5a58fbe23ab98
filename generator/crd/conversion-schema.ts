import { versionSchemasOf } from "../../runtime/schema/crd.js";
import type { Crd } from "./model.js";

/** What a converted kind's classes carry, by `apiVersion`: each schema as JSON, without its descriptions. */
export function conversionSchemas(crd: Crd): Map<string, string> {
  return new Map(versionSchemasOf(crd.manifest).map(({ apiVersion, schema }) => [apiVersion, JSON.stringify(schema)]));
}
