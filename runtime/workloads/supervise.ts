import type { Client } from "../client/client.js";
import { createInformer } from "../informer/informer.js";
import { runReconciler } from "../queue/reconcilers.js";
import { requeueAfter } from "../queue/result.js";
import { type Kind, resourceName, sameKind } from "../resource/kind.js";
import { ConfigMap, Deployment } from "../resource/kinds.generated.js";
import { PAUSED_AT } from "./annotations.js";
import { resumeWhenDue } from "./strategies/pause.js";
import { resumeReplacement } from "./strategies/recreate.js";
import { readSaved, SAVED_SELECTOR } from "./strategies/saved-copy.js";
import { knownStrategy, type WorkloadStrategy } from "./strategies/strategy.js";

/** A copy younger than this is probably in its writer's hands. */
const WRITER_GRACE_MS = 5000;
const LONGEST_GAP_MS = 120_000;

/** Options of `superviseWorkloads`. */
export interface SuperviseOptions {
  /** The kinds that you update. */
  readonly kinds: readonly Kind[];
  /** Default: all. */
  readonly namespaces?: readonly string[] | undefined;
  readonly signal: AbortSignal;
  /** @internal */
  readonly strategyOf?: (kind: Kind) => WorkloadStrategy | undefined;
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
  const tries = new Map<string, { readonly dueMs: number; readonly gapMs: number }>();
  informer.on({
    add: ({ metadata }, { initial }) =>
      tries.set(metadata.uid, {
        dueMs: initial ? 0 : client.clock.elapsedMs() + WRITER_GRACE_MS,
        gapMs: WRITER_GRACE_MS,
      }),
    delete: ({ metadata }) => tries.delete(metadata.uid),
  });
  informer.run({ signal });
  return runReconciler(
    informer,
    async (ref) => {
      const copy = informer.store.get(ref);
      if (!copy) return;
      const { uid } = copy.metadata;
      const { dueMs = 0, gapMs = WRITER_GRACE_MS } = tries.get(uid) ?? {};
      const waitMs = dueMs - client.clock.elapsedMs();
      if (waitMs > 0) return requeueAfter(waitMs);
      const saved = readSaved(copy);
      const kind = kinds.find((candidate) => sameKind(candidate, saved.kind));
      if (!kind || (namespaces.length > 0 && !namespaces.includes(saved.ref.namespace ?? ""))) return;
      // Taking the copy over is itself an event, which must not start the next try at once.
      tries.set(uid, { dueMs: client.clock.elapsedMs() + gapMs, gapMs: Math.min(gapMs * 2, LONGEST_GAP_MS) });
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
  const { kinds, namespaces = [], signal, strategyOf = knownStrategy } = options;
  const mayBeRecreated = (kind: Kind): boolean => (strategyOf(kind)?.update ?? "recreate") === "recreate";
  const pausable = kinds.some((kind) => resourceName(kind) === "deployments.apps");
  const scopes = pausable ? (namespaces.length > 0 ? namespaces : [undefined]) : [];
  await Promise.all([
    ...scopes.map((namespace) => resumeDeployments(client, namespace, signal)),
    ...(kinds.some(mayBeRecreated) ? [finishReplacements(client, options)] : []),
  ]);
}
