// The two checks that make a trim of `status.storedVersions` true. The server makes none.
import { createHash } from "node:crypto";
import { type Client, unlessNotFound } from "../../runtime/client/client.js";
import { sleep } from "../../runtime/core/clock.js";
import { CustomResourceDefinition } from "../../runtime/resource/kinds.generated.js";
import { DEFAULT_BACKOFF } from "../../runtime/retry/backoff.js";
import { retryOnConflict } from "../../runtime/retry/retry.js";
import type { Target } from "./target.js";

const POLL_MS = 250;
const MAX_POLLS = 120;
/** Other API servers cannot be asked. Kubernetes gives them as long to learn of a new CRD. */
const OTHER_SERVERS_MS = 5000;

interface Discovery {
  readonly resources: readonly { readonly name: string; readonly storageVersionHash?: string }[];
}

async function storesAsAsked(client: Client, { crd, kind, storageVersion }: Target): Promise<boolean> {
  const digest = createHash("sha256").update(`${crd.spec.group}/${storageVersion}/${kind.kind}`).digest();
  const found = (await client.request({ path: `/apis/${kind.apiVersion}` }).catch(unlessNotFound)) as
    Discovery | undefined;
  const hash = found?.resources.find(({ name }) => name === kind.plural)?.storageVersionHash;
  return hash === digest.subarray(0, 8).toString("base64");
}

/** A server that has not taken up a new storage version would write the old one again. */
export async function untilStorageIsTakenUp(client: Client, target: Target): Promise<void> {
  for (let polls = 0; !(await storesAsAsked(client, target)); polls++) {
    if (polls === MAX_POLLS) {
      throw new Error(`The API server does not store ${target.storageVersion} yet. Check the CRD's conditions.`);
    }
    await sleep(POLL_MS, undefined, client.clock);
  }
  if (target.storedVersions.length > 1) await sleep(OTHER_SERVERS_MS, undefined, client.clock);
}

/** Throws if the CRD is not the one whose objects were rewritten. */
export async function trimStoredVersions(client: Client, target: Target, dryRun: boolean): Promise<void> {
  const { name, uid, generation } = target.crd.metadata;
  const attempt = async (): Promise<void> => {
    const live = await client.get(CustomResourceDefinition, { name });
    if (live?.metadata.uid !== uid || live.metadata.generation !== generation) {
      throw new Error("The CRD changed meanwhile, so objects may be stored in another version.");
    }
    if (live.status?.storedVersions?.length === 1) return;
    const body = {
      metadata: { resourceVersion: live.metadata.resourceVersion },
      status: { storedVersions: [target.storageVersion] },
    };
    await client.patch(CustomResourceDefinition, { name }, { type: "merge", subresource: "status", body, dryRun });
  };
  await retryOnConflict(attempt, { backoff: DEFAULT_BACKOFF, ...client.waits() });
}
