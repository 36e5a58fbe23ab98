import type { Client } from "../../runtime/client/client.js";
import { createClient } from "../../runtime/client/create-client.js";
import type { ClientOptions } from "../../runtime/client/options.js";
import { messageOf } from "../../runtime/core/errors.js";
import type { JsonObject } from "../../runtime/core/json.js";
import { InputError } from "../../tooling/manifest/input-error.js";
import type { Stored } from "../../runtime/resource/kind.js";
import { CustomResourceDefinition } from "../../runtime/resource/kinds.generated.js";
import { LAST_APPLIED, withoutServerFields } from "../../runtime/resource/metadata.js";
import type { Source } from "./read-crds.js";

function asManifest({ apiVersion, kind, metadata, spec }: Stored<typeof CustomResourceDefinition>): JsonObject {
  const { [LAST_APPLIED]: _copy, ...annotations } = metadata.annotations ?? {};
  const { finalizers, ownerReferences, ...written } = withoutServerFields(metadata);
  return {
    apiVersion,
    kind,
    metadata: { ...written, annotations: Object.keys(annotations).length ? annotations : undefined },
    spec,
  };
}

function sourceOf(options: ClientOptions, fetch: (client: Client) => Promise<JsonObject[]>): Source {
  const read = async (): Promise<JsonObject[]> => {
    const client = await createClient(options);
    return fetch(client).finally(() => client.close());
  };
  return {
    name: "the cluster",
    onDisk: false,
    read: () => read().catch((error) => Promise.reject(new InputError(`Cannot read the cluster: ${messageOf(error)}`))),
  };
}

/** The CRDs installed in a cluster: those named, or all. */
export function clusterSource(names: readonly string[], options: ClientOptions): Source {
  return sourceOf(options, async (client) => {
    if (names.length === 0) {
      return (await client.list(CustomResourceDefinition, { pageSize: 20 })).items.map(asManifest);
    }
    const manifests = [];
    for (const name of names) {
      const crd = await client.get(CustomResourceDefinition, { name });
      if (!crd) throw new Error(`it has no CRD "${name}". Give <plural>.<group>, as \`kubectl get crds\` lists it.`);
      manifests.push(asManifest(crd));
    }
    return manifests;
  });
}

/** Those of the named CRDs that a cluster has, with their status. */
export function installedSource(names: readonly string[], options: ClientOptions): Source {
  return sourceOf(options, async (client) => {
    const manifests = [];
    for (const name of names) {
      const crd = await client.get(CustomResourceDefinition, { name });
      if (crd) manifests.push({ ...asManifest(crd), status: crd.status });
    }
    return manifests;
  });
}
