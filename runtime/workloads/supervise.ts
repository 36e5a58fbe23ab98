import type { Client } from "../client/client.js";
import { createInformer } from "../informer/informer.js";
import { runReconciler } from "../queue/reconcilers.js";
import { requeueAfter } from "../queue/result.js";
import { type Kind, resourceName, sameKind } from "../resource/kind.js";
import { ConfigMap, Deployment } from "../resource/kinds.generated.js";
import { PAUSED_AT } from "./annotations.js";
import { resumeWhenDue } from "./pause.js";
import { resumeReplacement } from "./recreate.js";
import { readSaved, SAVED_SELECTOR } from "./saved-workload.js";
import { knownStrategy } from "./strategy.js";

/** A copy younger than this is probably in its writer's hands. */
const WRITER_GRACE_MS = 5000;

/** Options of `superviseWorkloads`. */
export interface SuperviseOptions {
  /** The kinds that you update. */
  readonly kinds: readonly Kind[];
  /** Default: all. */
  readonly namespaces?: readonly string[] | undefined;
  readonly signal: AbortSignal;
}

/** A kind of the user's own gives its strategy only at the call. */
export function mayBeRecreated(kind: Kind): boolean {
  return (knownStrategy(kind)?.update ?? "recreate") === "recreate";
}

function resumeDeployments(client: Client, namespace: string | undefined, signal: AbortSignal): Promise<void> {
  const informer = createInformer(client, Deployment, { namespace, metadataOnly: true });
  informer.run({ signal });
  return runReconciler(informer, (ref) => resumeWhenDue(client, ref, signal), {
    name: "paused-deployments",
    filter: ({ metadata }) => metadata.annotations?.[PAUSED_AT] !== undefined,
    signal,
  });
}

function finishReplacements(client: Client, { kinds, namespaces = [], signal }: SuperviseOptions): Promise<void> {
  const informer = createInformer(client, ConfigMap, { namespace: client.namespace, labelSelector: SAVED_SELECTOR });
  const dueMs = new Map<string, number>();
  informer.on({
    add: ({ metadata }, { initial }) =>
      dueMs.set(metadata.uid, initial ? 0 : client.clock.elapsedMs() + WRITER_GRACE_MS),
    delete: ({ metadata }) => dueMs.delete(metadata.uid),
  });
  informer.run({ signal });
  return runReconciler(
    informer,
    async (ref) => {
      const copy = informer.store.get(ref);
      if (!copy) return;
      const { uid } = copy.metadata;
      const waitMs = (dueMs.get(uid) ?? 0) - client.clock.elapsedMs();
      if (waitMs > 0) return requeueAfter(waitMs);
      const saved = readSaved(copy);
      const kind = kinds.find((candidate) => sameKind(candidate, saved.kind));
      if (!kind || (namespaces.length > 0 && !namespaces.includes(saved.ref.namespace ?? ""))) return;
      // Taking the copy over is itself an event, which must not start the next try at once.
      dueMs.set(uid, client.clock.elapsedMs() + WRITER_GRACE_MS);
      await resumeReplacement(client, kind, copy, { signal, waitMs: WRITER_GRACE_MS });
      return;
    },
    { name: "saved-workloads", concurrency: 4, signal },
  );
}

/**
 * Finishes what `updateWorkload` leaves for later, until `signal` aborts: it resumes paused Deployments, and creates
 * Jobs that a crash or a refusal left saved. A controller with `workloads` runs it for you.
 */
export async function superviseWorkloads(client: Client, options: SuperviseOptions): Promise<void> {
  const { kinds, namespaces = [], signal } = options;
  const pausable = kinds.some((kind) => resourceName(kind) === "deployments.apps");
  const scopes = pausable ? (namespaces.length > 0 ? namespaces : [undefined]) : [];
  await Promise.all([
    ...scopes.map((namespace) => resumeDeployments(client, namespace, signal)),
    ...(kinds.some(mayBeRecreated) ? [finishReplacements(client, options)] : []),
  ]);
}
