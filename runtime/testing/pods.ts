import { type Client, unlessNotFound } from "../client/client.js";
import { timestamp } from "../core/clock.js";
import { loggerFrom } from "../core/logger.js";
import { createInformer, type Informer } from "../informer/informer.js";
import { runReconciler } from "../queue/reconcilers.js";
import { findCondition } from "../resource/conditions.js";
import type { Stored } from "../resource/kind.js";
import { Pod, type PodStatus } from "../resource/kinds.generated.js";
import type { ObjectRef } from "../resource/metadata.js";

/** What becomes of pods, since no kubelet runs them. A Job's pod that is `ready` succeeds. */
export type PodState = "ready" | "failed" | "pending";

/** Long enough ago for any `minReadySeconds`. */
const READY_SINCE_MS = 3_600_000;

function statusFor(pod: Stored<typeof Pod>, state: PodState, nowMs: number): PodStatus | undefined {
  const runsOnce = pod.spec.restartPolicy !== "Always";
  const ended = pod.status?.phase === "Succeeded" || pod.status?.phase === "Failed";
  if (state === "pending" || ended || pod.metadata.deletionTimestamp) return undefined;
  if (runsOnce) return { phase: state === "ready" ? "Succeeded" : "Failed" };
  // A long-running pod that had the phase Failed would be replaced without end, so it is shown as crashing.
  const status = state === "ready" ? "True" : "False";
  if (findCondition(pod, "Ready")?.status === status) return undefined;
  return {
    phase: "Running",
    conditions: [{ type: "Ready", status, lastTransitionTime: timestamp(nowMs - READY_SINCE_MS) }],
  };
}

/** Stands in for the kubelet, as far as rollouts need one. */
export class PodSimulator {
  state: PodState;
  readonly #client: Client;
  readonly #informer: Informer<Stored<typeof Pod>>;
  readonly #covers: (namespace: string) => boolean;

  constructor(client: Client, state: PodState, covers: (namespace: string) => boolean, signal: AbortSignal) {
    this.state = state;
    this.#client = client;
    this.#covers = covers;
    const logger = loggerFrom(() => undefined);
    this.#informer = createInformer(client, Pod, { logger });
    this.#informer.run({ signal });
    const filter = ({ metadata }: Stored<typeof Pod>): boolean => covers(metadata.namespace);
    void runReconciler(this.#informer, (ref) => this.#update(ref), { concurrency: 4, filter, logger, signal });
  }

  async set(state: PodState): Promise<void> {
    this.state = state;
    await Promise.all(this.#informer.store.list().map(({ metadata }) => this.#update(metadata)));
  }

  async #update(ref: ObjectRef): Promise<void> {
    const pod = this.#informer.store.get(ref);
    const status =
      pod && this.#covers(pod.metadata.namespace) ? statusFor(pod, this.state, this.#client.clock.now()) : undefined;
    if (status) {
      await this.#client
        .patch(Pod, ref, { type: "merge", subresource: "status", body: { status } })
        .catch(unlessNotFound);
    }
  }
}
