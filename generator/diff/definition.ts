// A CRD as the comparison sees it: every version, served or not, with what the server would default filled in.
import { isObject, type JsonObject, valueAt } from "../../runtime/core/json.js";
import type { JsonSchema } from "../../runtime/schema/schema.js";
import type { Crd } from "../crd/model.js";
import { Place } from "../crd/place.js";
import { readCrds, type Reporter, type Source } from "../crd/read-crds.js";
import { normalSchema, withoutZeroValues } from "./normal-schema.js";
import { isConverted } from "./version-gaps.js";

export interface Version {
  readonly name: string;
  readonly served: boolean;
  readonly storage: boolean;
  readonly deprecated: boolean;
  readonly schema: JsonSchema;
  readonly hasStatus: boolean;
  readonly scale: JsonObject | undefined;
  readonly selectableFields: readonly string[];
  /** What has no check of its own. */
  readonly rest: JsonObject;
}

export interface Definition {
  readonly name: string;
  readonly kind: string;
  readonly scope: string;
  readonly shortNames: readonly string[];
  /** `spec.preserveUnknownFields`, which only a CRD that began as v1beta1 can have. */
  readonly neverPrunes: boolean;
  readonly isConverted: boolean;
  readonly versions: readonly Version[];
  /** `status.storedVersions`. Undefined unless the CRD came from a cluster. */
  readonly storedVersions: readonly string[] | undefined;
  /** Labels, annotations and the CA bundle, by path. In a cluster, other tools add to them. */
  readonly attachments: JsonObject;
  /** What has no check of its own, by path. */
  readonly rest: JsonObject;
}

/** By the CRD's name. */
export type Definitions = ReadonlyMap<string, Definition>;

const CA_BUNDLE = "spec.conversion.webhook.clientConfig.caBundle";
const SERVICE = "spec.conversion.webhook.clientConfig.service";

function texts(value: unknown, place: Place): string[] {
  return place.list(value ?? []).map((item, index) => place.at(index).matching(item, /^/, "It must be text."));
}

function objects(value: unknown, place: Place): JsonObject[] {
  return place.list(value ?? []).map((item, index) => place.at(index).object(item));
}

/** The values inside nested objects, by their dotted paths. */
function flatten(value: unknown, path: string): [string, unknown][] {
  if (!isObject(value)) return [[path, value]];
  return Object.entries(value).flatMap(([key, item]) => flatten(item, `${path}.${key}`));
}

function readVersion(raw: JsonObject, place: Place): Version {
  const { name, served, storage, deprecated, schema, subresources, selectableFields, ...others } = raw;
  const { additionalPrinterColumns, ...rest } = others;
  const { status, scale } = place.at("subresources").object(subresources ?? {});
  const columns = objects(additionalPrinterColumns, place.at("additionalPrinterColumns"));
  const selectable = place.at("selectableFields");
  return {
    name: name as string,
    served: served === true,
    storage: place.at("storage").flag(storage),
    deprecated: place.at("deprecated").flag(deprecated),
    schema: normalSchema(valueAt(schema, ["openAPIV3Schema"]) ?? {}, place.at("schema").at("openAPIV3Schema")),
    hasStatus: isObject(status),
    scale: isObject(scale) ? withoutZeroValues(scale) : undefined,
    selectableFields: objects(selectableFields, selectable).map(({ jsonPath }, index) =>
      selectable.at(index).at("jsonPath").matching(jsonPath, /./, "Give a path, such as .spec.colour."),
    ),
    rest: withoutZeroValues({
      ...rest,
      additionalPrinterColumns: columns.map(({ description, ...column }) => withoutZeroValues(column)),
    }),
  };
}

export function definitionOf(crd: Crd, origin: string): Definition {
  const { name, kind, scope, manifest } = crd;
  const root = new Place(`${origin} (${name})`, () => undefined);
  const at = root.at("spec");
  const { scope: _scope, versions, names, preserveUnknownFields, ...spec } = at.object(manifest.spec);
  const { kind: _kind, shortNames, categories, singular, listKind, ...otherNames } = at.at("names").object(names);
  const unchecked = {
    ...spec,
    names: {
      ...otherNames,
      categories: texts(categories, at.at("names").at("categories")).sort(),
      singular: singular === kind.toLowerCase() ? undefined : singular,
      listKind: listKind === `${kind}List` ? undefined : listKind,
    },
  };
  const { [CA_BUNDLE]: caBundle, ...rest } = withoutZeroValues(Object.fromEntries(flatten(unchecked, "spec")));
  rest["spec.conversion.strategy"] ??= "None";
  if (rest[`${SERVICE}.name`] !== undefined) rest[`${SERVICE}.port`] ??= 443;
  const stored = texts(valueAt(manifest, ["status", "storedVersions"]), root.at("status").at("storedVersions"));
  const marks = ["labels", "annotations"].flatMap((key) =>
    flatten(valueAt(manifest, ["metadata", key]) ?? {}, `metadata.${key}`),
  );
  return {
    name,
    kind,
    scope,
    shortNames: texts(shortNames, at.at("names").at("shortNames")),
    neverPrunes: at.at("preserveUnknownFields").flag(preserveUnknownFields),
    isConverted: isConverted(crd),
    versions: objects(versions, at.at("versions")).map((raw, index) => readVersion(raw, at.at("versions").at(index))),
    storedVersions: stored.length > 0 ? stored : undefined,
    attachments: { ...Object.fromEntries(marks), ...(caBundle !== undefined && { [CA_BUNDLE]: caBundle }) },
    rest,
  };
}

export async function readDefinitions(sources: readonly Source[], reporter: Reporter): Promise<Definitions> {
  const definitions = new Map<string, Definition>();
  for await (const { crd, source } of readCrds(sources, reporter)) {
    definitions.set(crd.name, definitionOf(crd, source.name));
  }
  return definitions;
}
