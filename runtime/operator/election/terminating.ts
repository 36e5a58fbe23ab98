import type { Client } from "../../client/client.js";
import type { RequestOptions } from "../../client/requester.js";
import { isForbidden } from "../../core/predicates.js";
import { Pod } from "../../resource/kinds.generated.js";

/** A pod is terminating before it gets SIGTERM, as during a `preStop` hook. False where the pod cannot be read. */
export async function isTerminating(client: Client, pod: string, options: RequestOptions): Promise<boolean> {
  try {
    return (await client.get(Pod, { name: pod }, options))?.metadata.deletionTimestamp !== undefined;
  } catch (error) {
    if (isForbidden(error)) return false;
    throw error;
  }
}
