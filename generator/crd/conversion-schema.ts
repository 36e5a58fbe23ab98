import { versionSchemasOf } from "../../runtime/schema/crd.js";
import type { ClassSchema } from "../../runtime/webhooks/conversion/definition.js";
import type { Crd } from "./model.js";

/** What a converted kind's classes carry, by `apiVersion`: each schema as JSON, without its descriptions, and whether it is stored. */
export function conversionSchemas(crd: Crd): Map<string, string> {
  return new Map(
    versionSchemasOf(crd.manifest).map(({ apiVersion, schema, isStorage }) => [
      apiVersion,
      JSON.stringify({ ...schema, "~storage": isStorage } satisfies ClassSchema),
    ]),
  );
}
