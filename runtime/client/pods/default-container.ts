// Follows a pod's default container, as kubectl does.
import { findApiError } from "../../core/errors.js";
import { isForbidden } from "../../core/predicates.js";
import type { ObjectRef } from "../../resource/metadata.js";
import type { PodClient } from "./pod-client.js";
import { POD } from "./logs-and-eviction.js";

const DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container";

function asksForContainer(error: unknown): boolean {
  const refusal = findApiError(error);
  return refusal?.code === 400 && refusal.message.includes("a container name must be specified");
}

/** The pod is read only if the server asks for a name, so a pod with one container costs no request and no permission. */
export async function inDefaultContainer<T>(
  client: PodClient,
  pod: ObjectRef,
  { container, signal }: { readonly container?: string | undefined; readonly signal?: AbortSignal | undefined },
  send: (container: string | undefined) => Promise<T>,
): Promise<T> {
  try {
    return await send(container);
  } catch (refusal) {
    if (!asksForContainer(refusal)) throw refusal;
    const live = await client.get(POD, pod, { signal }).catch((error: unknown) => {
      throw isForbidden(error) ? refusal : error;
    });
    const named = live?.metadata.annotations?.[DEFAULT_CONTAINER];
    if (!named) throw refusal;
    return send(named);
  }
}
