// What the server asks of `metadata`, at the root of a resource and in the resources embedded in it.
import { digest, isObject, type JsonObject } from "../core/json.js";
import type { ObjectMeta } from "../resource/metadata.js";
import { applyDefaults } from "./defaults.js";
import { blocking, type Fault, invalid, type PlacedFault, REQUIRED, unknownField, wrongType } from "./faults.js";
import { isDnsLabel, isDnsSubdomain, isLabelValue, isQualifiedName } from "./names.js";
import { prune } from "./prune.js";
import type { JsonSchema, Path } from "./schema.js";
import { valueFaults } from "./values.js";

const MAX_ANNOTATION_BYTES = 256 * 1024;

const text: JsonSchema = { type: "string" };
const time: JsonSchema = { type: "string", format: "date-time" };
const integer: JsonSchema = { type: "integer" };
const flag: JsonSchema = { type: "boolean" };
/** Go reads a null in these as empty. */
const texts: JsonSchema = { type: "object", additionalProperties: { ...text, default: "" } };
const listOf = (properties: Record<string, JsonSchema>): JsonSchema => ({
  type: "array",
  items: { type: "object", properties, default: {} },
});

const METADATA: JsonSchema = {
  type: "object",
  properties: {
    name: text,
    generateName: text,
    namespace: text,
    selfLink: text,
    uid: text,
    resourceVersion: text,
    generation: integer,
    creationTimestamp: time,
    deletionTimestamp: time,
    deletionGracePeriodSeconds: integer,
    labels: texts,
    annotations: texts,
    finalizers: { type: "array", items: { ...text, default: "" } },
    ownerReferences: listOf({
      apiVersion: text,
      kind: text,
      name: text,
      uid: text,
      controller: flag,
      blockOwnerDeletion: flag,
    }),
    managedFields: listOf({
      manager: text,
      operation: text,
      apiVersion: text,
      time,
      fieldsType: text,
      subresource: text,
      fieldsV1: { "x-kubernetes-preserve-unknown-fields": true },
    }),
  },
};
const HOLDER: JsonSchema = { properties: { held: METADATA } };

const LABEL_RULE = "must be up to 63 lower-case letters, digits and hyphens, with no hyphen at either end";
const SUBDOMAIN_RULE =
  "must be up to 253 lower-case letters, digits, hyphens and dots, and each part must start and end with a letter or digit";
const WORD_RULE = "up to 63 letters, digits, hyphens, underscores and dots, starting and ending with a letter or digit";
const QUALIFIED_RULE = `must be ${WORD_RULE}, after an optional prefix such as example.com/`;

function dropEmptyFields(metadata: JsonObject): void {
  for (const [key, value] of Object.entries(metadata)) {
    const isEmpty = typeof value === "object" ? Object.keys(value ?? {}).length === 0 : !value;
    if (isEmpty && key !== "deletionGracePeriodSeconds") delete metadata[key];
  }
}

/** Drops unknown and empty fields from `resource.metadata`. Returns those fields, and the values of a wrong type. */
export function decodeMetadata(resource: JsonObject, path: Path): PlacedFault[] {
  const at = [...path, "metadata"];
  if (resource.metadata === null) resource.metadata = {};
  const { metadata } = resource;
  if (metadata === undefined) return [];
  const unknown = prune({ held: metadata }, HOLDER).map((field) =>
    unknownField({ ...field, path: [...at, ...field.path.slice(1)] }),
  );
  applyDefaults(metadata, METADATA);
  // Go decodes these, so nothing slips through.
  const wrong = valueFaults(metadata, METADATA, undefined, at).map((fault) => ({
    ...fault,
    ...blocking(fault.message),
  }));
  if (wrong.length === 0 && isObject(metadata)) dropEmptyFields(metadata);
  return [...unknown, ...wrong];
}

type Found = Generator<readonly [Path, Fault]>;

function* mapFaults({ labels = {}, annotations = {} }: ObjectMeta): Found {
  for (const [key, value = ""] of Object.entries(labels)) {
    if (!isQualifiedName(key)) yield [["labels", key], invalid(key, `a key ${QUALIFIED_RULE}`)];
    if (!isLabelValue(value)) yield [["labels", key], invalid(value, `must be empty, or ${WORD_RULE}`)];
  }
  for (const key of Object.keys(annotations)) {
    if (!isQualifiedName(key.toLowerCase())) yield [["annotations", key], invalid(key, `a key ${QUALIFIED_RULE}`)];
  }
  if (Buffer.byteLength(Object.entries(annotations).flat().join("")) > MAX_ANNOTATION_BYTES) {
    yield [["annotations"], blocking(`Too long: may not be more than ${MAX_ANNOTATION_BYTES} bytes`)];
  }
}

function* listFaults({ finalizers = [], ownerReferences = [] }: ObjectMeta): Found {
  for (const [index, name] of finalizers.entries()) {
    if (!isQualifiedName(name)) yield [["finalizers", index], invalid(name, QUALIFIED_RULE)];
  }
  if (finalizers.includes("orphan") && finalizers.includes("foregroundDeletion")) {
    yield [["finalizers"], invalid(finalizers, "cannot hold both orphan and foregroundDeletion")];
  }
  for (const [index, owner] of ownerReferences.entries()) {
    const at = ["ownerReferences", index];
    for (const key of ["kind", "name", "uid"] as const) if (!owner[key]) yield [[...at, key], REQUIRED];
    if (!/^([^/]*\/)?[^/]+$/.test(owner.apiVersion ?? "")) {
      yield [[...at, "apiVersion"], invalid(owner.apiVersion ?? "", "must name a version")];
    }
    if (owner.apiVersion === "v1" && owner.kind === "Event") yield [at, invalid(owner, "an Event cannot be an owner")];
  }
  if (ownerReferences.filter(({ controller }) => controller).length > 1) {
    yield [["ownerReferences"], invalid(ownerReferences, "only one owner can be the controller")];
  }
}

function* commonFaults(metadata: ObjectMeta): Found {
  const { namespace } = metadata;
  if (namespace && !isDnsLabel(namespace)) yield [["namespace"], invalid(namespace, LABEL_RULE)];
  yield* mapFaults(metadata);
  yield* listFaults(metadata);
}

function placed(found: Iterable<readonly [Path, Fault]>, base: Path): PlacedFault[] {
  return [...found].map(([path, fault]) => ({ ...fault, path: [...base, ...path] }));
}

function* rootNameFaults({ name, generateName }: ObjectMeta): Found {
  if (generateName && !isDnsSubdomain(generateName.replace(/.-$/, "a"))) {
    yield [["generateName"], invalid(generateName, SUBDOMAIN_RULE)];
  } else if (!name) yield [["name"], blocking("Required value: name or generateName is required")];
  else if (!isDnsSubdomain(name)) yield [["name"], invalid(name, SUBDOMAIN_RULE)];
}

/** For metadata that has been decoded without a fault of type. */
export function rootMetadataFaults(metadata: ObjectMeta): PlacedFault[] {
  // The server merges owner references that are exactly alike.
  const ownerReferences = [...new Map(metadata.ownerReferences?.map((owner) => [digest(owner), owner])).values()];
  return placed([...rootNameFaults(metadata), ...commonFaults({ ...metadata, ownerReferences })], ["metadata"]);
}

function* headerFaults({ apiVersion, kind }: JsonObject): Found {
  if (apiVersion === undefined) yield [["apiVersion"], REQUIRED];
  else if (typeof apiVersion !== "string") yield [["apiVersion"], wrongType(apiVersion, "string")];
  else if (apiVersion === "" || apiVersion.split("/").length > 2) {
    yield [["apiVersion"], invalid(apiVersion, "must be a version, or a group and a version")];
  }
  if (kind === undefined) yield [["kind"], REQUIRED];
  else if (typeof kind !== "string") yield [["kind"], wrongType(kind, "string")];
  else if (!/^[a-z]/i.test(kind) || !isDnsLabel(kind.toLowerCase())) {
    yield [["kind"], invalid(kind, "must be up to 63 letters, digits and hyphens, starting with a letter")];
  }
}

function* embeddedNameFaults({ name = "", generateName = "", generation = 0 }: ObjectMeta): Found {
  if (/[/%]|^\.\.?$/.test(name)) yield [["name"], invalid(name, "may not hold / or %, or be . or ..")];
  if (/[/%]/.test(generateName)) yield [["generateName"], invalid(generateName, "may not hold / or %")];
  if (generation < 0) yield [["generation"], invalid(generation, "must be greater than or equal to 0")];
}

/** Decodes the metadata of an `x-kubernetes-embedded-resource`, and checks it and the header. */
export function decodeEmbedded(resource: JsonObject, path: Path): PlacedFault[] {
  const decoding = decodeMetadata(resource, path);
  const { metadata } = resource;
  const isReadable = isObject(metadata) && !decoding.some(({ stopsRules }) => stopsRules);
  const faults = isReadable ? [...embeddedNameFaults(metadata), ...commonFaults(metadata)] : [];
  return [...decoding, ...placed(headerFaults(resource), path), ...placed(faults, [...path, "metadata"])];
}
