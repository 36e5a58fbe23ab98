import { formatPath, type JsonObject } from "../../runtime/core/json.js";
import { type VersionSchema, versionSchemasOf } from "../../runtime/schema/crd.js";
import type { Crd, CrdVersion, ObjectSchema, Schema } from "./model.js";
import { ANY_JSON } from "./read-schema.js";
import { mend } from "./sample/search.js";
import { smallest } from "./sample/smallest.js";

export interface Sample {
  readonly object: JsonObject;
  /** What the server will or may refuse, each with its field. Empty for a sample that is known to pass. */
  readonly doubts: readonly string[];
}

const HEADER = ["apiVersion", "kind", "metadata"];

/** The root as a sample has it: always with a `spec`, and with a name that a rule may have to choose. */
function rootOf({ schema }: CrdVersion): ObjectSchema {
  const declared = schema.properties.get("metadata");
  const name = (declared?.type === "object" && declared.properties.get("name")) || { ...ANY_JSON, type: "string" };
  const metadata: Schema = {
    ...ANY_JSON,
    type: "object",
    properties: new Map([["name", name]]),
    required: new Set(),
    others: undefined,
    embedded: false,
  };
  return { ...schema, embedded: false, properties: new Map([...schema.properties, ["metadata", metadata]]) };
}

function firstDraft(crd: Crd, version: CrdVersion): JsonObject {
  const { schema } = version;
  const fields = Object.entries(smallest(schema) as JsonObject).filter(([key]) => !HEADER.includes(key));
  const spec = schema.properties.get("spec");
  const header = { apiVersion: `${crd.group}/${version.name}`, kind: crd.kind, metadata: { name: "sample" } };
  return { ...header, ...Object.fromEntries(fields), ...(spec && { spec: smallest(spec) }) };
}

/** An error if a keyword has the wrong type, which does not keep types from being generated. */
function modelOf({ manifest }: Crd, { name }: CrdVersion): VersionSchema | Error {
  try {
    return versionSchemasOf(manifest).find(({ apiVersion }) => apiVersion.endsWith(`/${name}`)) as VersionSchema;
  } catch (error) {
    return error as Error;
  }
}

/** The smallest object that we can find for which the model of the schema has no error. */
export async function sampleOf(crd: Crd, version: CrdVersion): Promise<Sample> {
  const first = firstDraft(crd, version);
  const judged = modelOf(crd, version);
  if (judged instanceof Error) return { object: first, doubts: [`the server will refuse the CRD: ${judged.message}`] };
  const { object, problems } = await mend(first, rootOf(version), judged);
  const doubts = problems.filter(({ severity }) => severity !== "warning");
  return { object, doubts: doubts.map(({ path, message }) => `${formatPath(path) || "the object"}: ${message}`) };
}
