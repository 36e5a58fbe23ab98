import { isObject, type JsonObject, valueAt } from "../../runtime/core/json.js";
import type { Crd, CrdVersion } from "./model.js";
import { Place } from "./place.js";
import { ANY_JSON, readSchema } from "./read-schema.js";

const LABEL = /^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$/;
const KIND = new RegExp(LABEL.source, "i");
const GROUP = /^(?=.{1,253}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)+$/;
const LABEL_FIX = "Use up to 63 lower-case letters, digits and hyphens, starting with a letter.";

export function isCrd(object: JsonObject): boolean {
  const { kind, apiVersion } = object;
  const otherGroup =
    typeof apiVersion === "string" && /^(?!apiextensions\.k8s\.io\/)[a-z0-9.-]+\.[a-z]+\//.test(apiVersion);
  return kind === "CustomResourceDefinition" && !otherGroup;
}

function readVersion(raw: JsonObject, name: string, place: Place): CrdVersion {
  const at = place.at("schema").at("openAPIV3Schema");
  const fix = `Add the schema of ${name}. To accept anything: {type: object, x-kubernetes-preserve-unknown-fields: true}.`;
  const root = at.object(valueAt(raw, ["schema", "openAPIV3Schema"]), fix);
  const untypedOpen = !root.type && root["x-kubernetes-preserve-unknown-fields"] === true;
  let schema = readSchema(untypedOpen ? { ...root, type: "object" } : root, at);
  if (schema.type !== "object") throw at.at("type").error(root.type, "The root of a schema must be of type object.");
  const statusSubresource = isObject(valueAt(raw, ["subresources", "status"]));
  if (statusSubresource && schema.others && !schema.properties.has("status")) {
    const status = {
      ...schema,
      ...ANY_JSON,
      type: "object" as const,
      properties: new Map(),
      required: new Set<string>(),
    };
    schema = { ...schema, properties: new Map([...schema.properties, ["status", { ...status, embedded: false }]]) };
  }
  const warning = typeof raw.deprecationWarning === "string" ? raw.deprecationWarning : "";
  const deprecation = place.at("deprecated").flag(raw.deprecated) ? warning : undefined;
  return { name, storage: place.at("storage").flag(raw.storage), deprecation, statusSubresource, schema };
}

function readVersions(value: unknown, place: Place, withUnserved = false): CrdVersion[] {
  const fix = "List at least one version, with its name, served, storage and schema.";
  const list = place.list(value, fix);
  if (list.length === 0) throw place.error(list, fix);
  const names = new Set<string>();
  return list.flatMap((item, index) => {
    const at = place.at(index);
    const raw = at.object(item);
    const name = at.at("name").matching(raw.name, LABEL, `${LABEL_FIX} For example: v1alpha1.`);
    if (names.has(name)) throw at.at("name").error(name, "An earlier version has that name. Remove one.");
    names.add(name);
    return at.at("served").flag(raw.served) || withUnserved ? [readVersion(raw, name, at)] : [];
  });
}

/** Validates all that the generator relies on. The API server checks the rest. */
export function readCrd(manifest: JsonObject, file: string, warn: (message: string) => void): Crd {
  const given = valueAt(manifest, ["metadata", "name"]);
  const root = new Place(typeof given === "string" ? `${file} (${given.slice(0, 320)})` : file, warn);
  if (manifest.apiVersion !== "apiextensions.k8s.io/v1") {
    const fix =
      "Only apiextensions.k8s.io/v1 is read: Kubernetes dropped v1beta1 in 1.22. Get a newer release of the CRD, " +
      "or move its schema to spec.versions[].schema.openAPIV3Schema and change the apiVersion.";
    throw root.at("apiVersion").error(manifest.apiVersion, fix);
  }
  const at = root.at("spec");
  const spec = at.object(manifest.spec);
  const names = at.at("names").object(spec.names, "Give the kind and the plural.");
  const group = at.at("group").matching(spec.group, GROUP, "Use a lower-case domain name, such as example.com.");
  const plural = at.at("names").at("plural").matching(names.plural, LABEL, LABEL_FIX);
  const kind = at.at("names").at("kind").matching(names.kind, KIND, LABEL_FIX.replace("lower-case ", ""));
  const scope = at.at("scope").matching(spec.scope, /^(Namespaced|Cluster)$/, "Use Namespaced or Cluster.");
  const name = `${plural}.${group}`;
  if (given !== name) {
    throw root.at("metadata").at("name").error(given, `It must be the plural and the group: ${name}.`);
  }
  const versions = readVersions(spec.versions, at.at("versions"));
  if (versions.length === 0) {
    at.at("versions").warn("has no served version, so the CRD gets no types. Set served: true.");
  }
  const stored = (spec.versions as JsonObject[]).filter(({ storage }) => storage === true).length;
  if (stored !== 1) {
    at.at("versions").warn(`has ${stored} storage versions, which a server refuses. Set storage: true on exactly one.`);
  }
  return { name, group, kind, plural, scope: scope as Crd["scope"], versions, manifest };
}

/** The same CRD with the versions that are not served too, since stored objects may still need converting from them. */
export function withAllVersions(crd: Crd, file: string): Crd {
  const place = new Place(`${file} (${crd.name})`, () => undefined).at("spec").at("versions");
  return { ...crd, versions: readVersions(valueAt(crd.manifest, ["spec", "versions"]), place, true) };
}
