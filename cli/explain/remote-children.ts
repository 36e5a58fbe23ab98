// The children that a resource's record lists in second clusters. Those that cannot be read are still named.
import type { OwnerIdentity } from "../../runtime/controller/children/child-owner.js";
import type { Definition } from "../../runtime/controller/define/definition.js";
import { type Inventory, isSameCluster, type RecordedCluster } from "../../runtime/controller/records/inventory.js";
import { readUntrustedKubeconfig } from "../../runtime/controller/remote/kubeconfig.js";
import { remoteOwner } from "../../runtime/controller/remote/run-remote.js";
import { messageOf } from "../../runtime/core/errors.js";
import { own } from "../../runtime/core/json.js";
import { Secret } from "../../runtime/resource/kinds.generated.js";
import { describe, keyOf } from "../../runtime/resource/metadata.js";
import type { Snapshot } from "../../tooling/simulation/snapshot.js";
import type { PreviewCluster } from "../preview/preview-attempt.js";
import { childFinder, type Member } from "./family.js";
import { listedFamily, type ListedSource, memberByName } from "./listed-children.js";

/** Otherwise it says why not. */
async function snapshotOf(
  { client, remotes }: PreviewCluster,
  { remote }: Definition,
  { source, identity }: RecordedCluster,
): Promise<Snapshot | string> {
  const secret = describe(Secret, source);
  if (!remote) return "the controller no longer declares remote";
  const encoded = own((await client.get(Secret, source))?.data, source.key);
  if (!encoded) return `${secret} has no kubeconfig`;
  const cluster = await remotes.of(readUntrustedKubeconfig(Buffer.from(encoded, "base64"), secret, remote.servers));
  if (cluster.is === "down") return `the cluster cannot be reached: ${cluster.why}`;
  return isSameCluster(identity, cluster.identity) ? cluster.snapshot : `${secret} now leads to another cluster`;
}

export async function remoteFamily(
  home: PreviewCluster,
  definition: Definition,
  owner: OwnerIdentity,
  inventory: Inventory | undefined,
  unread: ListedSource["unread"],
): Promise<Member[]> {
  const families = Object.values(inventory?.clusters ?? {}).map(async ({ remote, children }) => {
    if (!remote) return [];
    const snapshot = await snapshotOf(home, definition, remote).catch(messageOf);
    const members =
      typeof snapshot === "string"
        ? Object.entries(children).map(([key, listed]) => memberByName(key, listed, `not read, as ${snapshot}`))
        : await listedFamily(
            { snapshot, find: childFinder(snapshot, unread), unread },
            remoteOwner(owner, remote.ownerUid),
            { children },
          );
    return members.map((member) => ({ ...member, cluster: keyOf(remote.source) }));
  });
  return (await Promise.all(families)).flat();
}
