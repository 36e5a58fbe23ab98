// Steps that every delete-and-create needs, for workloads and for a controller's children.
import type { Client } from "../../client/client.js";
import { sleep } from "../../core/clock.js";
import { isAlreadyExists } from "../../core/predicates.js";
import type { Kind, ObjectInit } from "../../resource/kind.js";
import type { ObjectRef } from "../../resource/metadata.js";

/** Throws if the server would refuse the object. It validates before it checks the name, so `AlreadyExists` means valid. */
export async function dryRunCreate(
  client: Client,
  kind: Kind,
  object: ObjectInit,
  signal?: AbortSignal,
): Promise<void> {
  await client.create(kind, object, { dryRun: true, signal }).catch((error: unknown) => {
    if (!isAlreadyExists(error)) throw error;
  });
}

/** Whether the object with this uid went within the limit. Finalizers can hold it. */
export async function waitUntilGone(
  client: Client,
  kind: Kind,
  ref: ObjectRef,
  uid: string,
  { limitMs, signal }: { readonly limitMs: number; readonly signal?: AbortSignal | undefined },
): Promise<boolean> {
  const deadlineMs = client.clock.elapsedMs() + limitMs;
  for (
    let delayMs = 20;
    (await client.get(kind, ref, { signal }))?.metadata.uid === uid;
    delayMs = Math.min(delayMs * 2, 1000)
  ) {
    if (client.clock.elapsedMs() >= deadlineMs) return false;
    await sleep(delayMs, signal, client.clock);
  }
  return true;
}
