// A copy of the kubeconfig that last led to a cluster, for as long as a resource has children there.
// Its Secret may be deleted before the resource, or together with it. The copy serves only to delete those children.
import type { Client } from "../../client/client.js";
import { digest } from "../../core/json.js";
import { Secret } from "../../resource/kinds.generated.js";
import type { ObjectRef } from "../../resource/metadata.js";
import { SAVED_KUBECONFIG } from "../records/format.js";
import { ownedBy, type RecordLocation } from "../records/resource-record.js";

export interface SavedKubeconfigs {
  /** In base64. */
  read(record: RecordLocation, cluster: string): Promise<string | undefined>;
  save(record: RecordLocation, cluster: string, encoded: string): Promise<void>;
  remove(record: RecordLocation, cluster: string): Promise<void>;
}

/** They lie beside the records, and go with them. */
export function savedKubeconfigs(client: Client, namespace: string): SavedKubeconfigs {
  const refOf = ({ name }: RecordLocation, cluster: string): ObjectRef => ({
    name: `kubewright-kubeconfig-${digest([name, cluster], 24)}`,
    namespace,
  });
  return {
    read: async (record, cluster) => (await client.get(Secret, refOf(record, cluster)))?.data?.value,
    async save(record, cluster, value) {
      const ref = refOf(record, cluster);
      const old = await client.get(Secret, ref);
      if (old?.data?.value === value && old.metadata.ownerReferences?.[0]?.uid === record.uid) return;
      const { resourceVersion } = old?.metadata ?? {};
      const metadata = { ...ref, resourceVersion, labels: { [SAVED_KUBECONFIG]: "v1" }, ...ownedBy(record) };
      const secret = { metadata, data: { value } };
      await (old ? client.replace(Secret, secret) : client.create(Secret, secret));
    },
    remove: async (record, cluster) => void (await client.delete(Secret, refOf(record, cluster))),
  };
}
