// What admission learns of a kind from its CRD in the cluster, which may be someone else's or of a later release.
import { valueAt } from "../../core/json.js";
import { groupOf, type Kind, resourceName } from "../../resource/kind.js";
import { CustomResourceDefinition } from "../../resource/kinds.generated.js";
import { type VersionSchema, versionSchemasOf } from "../../schema/crd.js";
import type { AdmissionEnvironment } from "./context.js";

export interface InstalledCrd {
  readonly versions: readonly VersionSchema[];
  readonly isConverted: boolean;
}

/** The group of a CRD must hold a dot. */
export function mayHaveCrd(kind: Kind): boolean {
  return groupOf(kind).includes(".");
}

export async function installedCrd(kind: Kind, environment: AdmissionEnvironment): Promise<InstalledCrd | undefined> {
  if (!mayHaveCrd(kind)) return undefined;
  const ref = { name: resourceName(kind) };
  const crd = await environment.reader.get(CustomResourceDefinition, ref, { signal: environment.signal() });
  if (!crd) return undefined;
  const isConverted = valueAt(crd, ["spec", "conversion", "strategy"]) === "Webhook";
  return { versions: versionSchemasOf({ ...crd }), isConverted };
}
