import { isObject, type JsonObject, valueAt } from "../core/json.js";
import { readKeywords } from "./keywords.js";
import type { JsonSchema } from "./schema.js";

export interface ScalePaths {
  readonly specReplicasPath?: string;
  readonly statusReplicasPath?: string;
  readonly labelSelectorPath?: string;
}

/** All that the server judges a resource of one version by. */
export interface VersionSchema {
  readonly apiVersion: string;
  readonly kind: string;
  readonly isServed: boolean;
  readonly isStorage: boolean;
  readonly isNamespaced: boolean;
  readonly hasStatusSubresource: boolean;
  readonly scale: ScalePaths | undefined;
  /** The server's warning, if the version is deprecated. */
  readonly deprecation: string | undefined;
  readonly schema: JsonSchema;
}

interface RawSpec {
  readonly group: string;
  readonly scope: string;
  readonly names: { readonly kind: string };
  readonly versions: readonly JsonObject[];
}

const SCHEMA_PATH = ["schema", "openAPIV3Schema"];

/** Every version of a CRD, in its order, served or not. It throws if a keyword has the wrong type. */
export function versionSchemasOf(crd: JsonObject): VersionSchema[] {
  const { group, scope, names, versions } = crd.spec as RawSpec;
  return versions.map((version, index) => {
    const apiVersion = `${group}/${String(version.name)}`;
    const { deprecationWarning } = version;
    const warning =
      typeof deprecationWarning === "string" ? deprecationWarning : `${apiVersion} ${names.kind} is deprecated`;
    return {
      apiVersion,
      kind: names.kind,
      isServed: version.served === true,
      isStorage: version.storage === true,
      isNamespaced: scope === "Namespaced",
      hasStatusSubresource: isObject(valueAt(version, ["subresources", "status"])),
      scale: valueAt(version, ["subresources", "scale"]) ?? undefined,
      deprecation: version.deprecated === true ? warning : undefined,
      schema: readKeywords(valueAt(version, SCHEMA_PATH) ?? {}, ["spec", "versions", index, ...SCHEMA_PATH]),
    };
  });
}
