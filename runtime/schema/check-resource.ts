// Judges one write of a resource as an API server does under strict field validation, in the server's order.
import { cloneJson, formatPath, isObject, type JsonObject } from "../core/json.js";
import type { ObjectMeta } from "../resource/metadata.js";
import { counterpartOf, fieldCounterpart } from "./counterpart.js";
import type { VersionSchema } from "./crd.js";
import { applyDefaults } from "./defaults.js";
import { notChecked, type PlacedFault, unknownField } from "./faults.js";
import { duplicateItems } from "./lists.js";
import { decodeEmbedded, decodeMetadata, rootMetadataFaults } from "./metadata.js";
import type { Problem } from "./problem.js";
import { prune } from "./prune.js";
import { scaleFaults } from "./scale.js";
import type { JsonSchema } from "./schema.js";
import { valueFaults } from "./values.js";
import { findNodes } from "./walk.js";

/** With no `old`, the write is a create. */
export type Write =
  | { readonly old?: JsonObject | undefined; readonly subresource?: undefined }
  | { readonly old: JsonObject; readonly subresource: "status" };

export interface Checked {
  /** What the server would store: pruned and defaulted, and with the part that this write cannot set left as it was. */
  readonly stored: JsonObject;
  readonly problems: readonly Problem[];
}

interface Decoded {
  readonly object: JsonObject;
  readonly faults: PlacedFault[];
  readonly hasReadableMetadata: boolean;
}

/** The server keeps this much of a `generateName`, and adds five random letters. */
const GENERATED_PREFIX_LENGTH = 58;

function decode(given: JsonObject, { schema }: VersionSchema): Decoded {
  const object = cloneJson(given);
  const inMetadata = decodeMetadata(object, []);
  const unknown = prune(object, schema).map(unknownField);
  applyDefaults(object, schema);
  const hasReadableMetadata = !inMetadata.some(({ stopsRules }) => stopsRules);
  return { object, faults: [...inMetadata, ...unknown], hasReadableMetadata };
}

function withStatusOf(object: JsonObject, { status }: JsonObject): JsonObject {
  const { status: _replaced, ...rest } = object;
  return status === undefined ? rest : { ...rest, status };
}

/** The object after the server has filled in its name, and undone what this write may not change. */
function prepared(
  object: JsonObject,
  old: JsonObject | undefined,
  version: VersionSchema,
  { subresource }: Write,
): JsonObject {
  if (old && subresource === "status") return withStatusOf(old, object);
  const given: ObjectMeta = isObject(object.metadata) ? object.metadata : {};
  const { namespace: _cleared, ...unplaced } = given;
  const prefix = typeof given.generateName === "string" && !given.name ? given.generateName : "";
  const generated = prefix ? { name: `${prefix.slice(0, GENERATED_PREFIX_LENGTH)}bcdfg` } : {};
  const named = { ...object, metadata: { ...(version.isNamespaced ? given : unplaced), ...generated } };
  return version.hasStatusSubresource ? withStatusOf(named, old ?? {}) : named;
}

function schemaFaults(
  stored: JsonObject,
  old: JsonObject | undefined,
  schema: JsonSchema,
  { subresource }: Write,
): PlacedFault[] {
  if (subresource !== "status") return valueFaults(stored, schema, { old, isUnchanged: false });
  const { status } = stored;
  const before = fieldCounterpart(counterpartOf(stored, old), "status", status);
  return status === undefined ? [] : valueFaults(status, schema.properties?.status ?? {}, before, ["status"]);
}

function embeddedFaults(stored: JsonObject, root: JsonSchema): PlacedFault[] {
  return findNodes(stored, root, (schema) => schema["x-kubernetes-embedded-resource"] === true).flatMap(
    ({ value, path }) => (isObject(value) && path.length > 0 ? decodeEmbedded(value, path) : []),
  );
}

async function ruleProblems(
  stored: JsonObject,
  old: JsonObject | undefined,
  root: JsonSchema,
  faults: readonly PlacedFault[],
): Promise<Problem[]> {
  if (findNodes(stored, root, (schema) => Boolean(schema["x-kubernetes-validations"]?.length)).length === 0) return [];
  if (faults.some(({ stopsRules }) => stopsRules)) {
    return [{ ...notChecked("CEL rules run only once the other errors are fixed."), path: [] }];
  }
  return (await import("./cel/rules.js")).checkRules(root, stored, old);
}

/** Changes neither argument. CEL is loaded only if the resource has a value that a rule is about. */
export async function checkResource(version: VersionSchema, given: JsonObject, write: Write = {}): Promise<Checked> {
  const { schema } = version;
  const { object, faults: decoding, hasReadableMetadata } = decode(given, version);
  const old = write.old && decode(write.old, version).object;
  const stored = prepared(object, old, version, write);
  // A list that already held duplicates turns the check off for the whole object.
  const mayRepeat = old !== undefined && duplicateItems(old, schema).length > 0;
  const faults = [
    ...decoding,
    ...embeddedFaults(stored, schema),
    ...(hasReadableMetadata ? rootMetadataFaults(stored.metadata as ObjectMeta) : []),
    ...schemaFaults(stored, old, schema, write),
    ...(mayRepeat ? [] : duplicateItems(stored, schema)),
  ];
  const faulted = new Set(faults.filter(isError).map(({ path }) => formatPath(path)));
  const ofScale = scaleFaults(stored, version.scale).filter(({ path }) => !faulted.has(formatPath(path)));
  const all = [...faults, ...ofScale, ...(await ruleProblems(stored, old, schema, faults))];
  // A read fills in defaults again, which brings back those of a status that the write dropped.
  applyDefaults(stored, schema);
  return { stored, problems: all.map(({ path, severity, message }) => ({ path, severity, message })) };
}

export function isError({ severity }: Problem): boolean {
  return severity === "error";
}
