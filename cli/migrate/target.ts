// What a migration needs to know of a CRD, as the cluster has it.
import type { Client } from "../../runtime/client/client.js";
import { listAllPages } from "../../runtime/client/list-watch.js";
import { InputError } from "../../tooling/manifest/input-error.js";
import type { Kind, Stored } from "../../runtime/resource/kind.js";
import { CustomResourceDefinition } from "../../runtime/resource/kinds.generated.js";
import type { JsonSchema } from "../../runtime/schema/schema.js";

export type InstalledCrd = Stored<typeof CustomResourceDefinition>;

export interface Target {
  readonly crd: InstalledCrd;
  readonly storageVersion: string;
  readonly storedVersions: readonly string[];
  /** The version that is read and written: the storage version, unless that is not served. */
  readonly kind: Kind;
  readonly schema: JsonSchema;
  readonly hasStatus: boolean;
  readonly isConverted: boolean;
  readonly servedApiVersions: readonly string[];
}

export function targetOf(crd: InstalledCrd): Target {
  const { group, names, scope, versions } = crd.spec;
  const served = versions.filter((it) => it.served);
  const storage = versions.find((it) => it.storage);
  const used = served.find((it) => it.storage) ?? served[0];
  if (!used || !storage) throw new InputError("It serves no version, so its objects cannot be reached. Serve one.");
  return {
    crd,
    storageVersion: storage.name,
    storedVersions: crd.status?.storedVersions ?? [],
    kind: { apiVersion: `${group}/${used.name}`, kind: names.kind, plural: names.plural, scope } as Kind,
    schema: (used.schema?.openAPIV3Schema ?? {}) as JsonSchema,
    hasStatus: used.subresources?.status !== undefined,
    isConverted: crd.spec.conversion?.strategy === "Webhook",
    servedApiVersions: served.map(({ name }) => `${group}/${name}`),
  };
}

async function crdNameOf(client: Client, word: string): Promise<string> {
  const all = await listAllPages(client, CustomResourceDefinition, { pageSize: 20 }, (item) => {
    const { metadata, spec } = item as InstalledCrd;
    return { name: metadata.name, words: [spec.names.kind.toLowerCase(), spec.names.plural] };
  });
  const matches = all.items.filter(({ words }) => words.includes(word.toLowerCase())).map(({ name }) => name);
  if (matches.length > 1) throw new InputError(`It could be ${matches.join(" or ")}. Give the whole name.`);
  return matches[0] ?? word;
}

/** `word` is a CRD's name, a kind or a plural. */
export async function findCrd(client: Client, word: string): Promise<InstalledCrd> {
  const name = word.includes(".") ? word : await crdNameOf(client, word);
  const crd = await client.get(CustomResourceDefinition, { name });
  if (crd) return crd;
  throw new InputError(
    "The cluster has no such CRD. Check the context, and give a kind or a name that `kubectl get crds` lists.",
  );
}
