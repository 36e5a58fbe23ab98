import { type Client, unlessNotFound } from "../../runtime/client/client.js";
import { timestamp } from "../../runtime/core/clock.js";
import { loggerFrom } from "../../runtime/core/logger.js";
import { isConflict } from "../../runtime/core/predicates.js";
import { createInformer, type Informer } from "../../runtime/informer/informer.js";
import { runReconciler } from "../../runtime/queue/reconcilers.js";
import { findCondition } from "../../runtime/resource/conditions.js";
import type { Kind, Stored } from "../../runtime/resource/kind.js";
import { Pod, type PodStatus } from "../../runtime/resource/kinds.generated.js";
import { describe, type ObjectRef } from "../../runtime/resource/metadata.js";
import type { ClusterHandle } from "./cluster.js";
import type { ExecHandler } from "./kubelet/exec-handler.js";
import type { Kubelet } from "./kubelet/kubelet.js";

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

const NO_HANDLER: ExecHandler = () => {
  throw new Error("Nothing answers exec in this sandbox. Give sandbox.onExec a handler.");
};

/** Stands in for the scheduler and the kubelet, as far as rollouts, exec and logs need them. */
export class PodSimulator {
  readonly #client: Client;
  readonly #cluster: ClusterHandle;
  readonly #informer: Informer<Stored<typeof Pod>>;
  readonly #covers: (namespace: string) => boolean;
  #state: PodState;
  // Both by the pod's name.
  readonly #ownStates = new Map<string, PodState>();
  readonly #logs = new Map<string, string>();
  #onExec = NO_HANDLER;
  /** Pods get a Node only once a test answers for them, since that makes their deletion take a step more. */
  #kubelet: Promise<Kubelet> | undefined;

  constructor(
    client: Client,
    cluster: ClusterHandle,
    state: PodState,
    covers: (namespace: string) => boolean,
    signal: AbortSignal,
  ) {
    this.#state = state;
    this.#client = client;
    this.#cluster = cluster;
    this.#covers = covers;
    const logger = loggerFrom(() => undefined);
    this.#informer = createInformer(client, Pod, { logger });
    this.#informer.run({ signal });
    const filter = ({ metadata }: Stored<typeof Pod>): boolean => covers(metadata.namespace);
    void runReconciler(this.#informer, (ref) => this.#update(ref), { concurrency: 4, filter, logger, signal });
  }

  /** Whether every rollout will come to its end. */
  get allBecomeReady(): boolean {
    return [this.#state, ...this.#ownStates.values()].every((state) => state === "ready");
  }

  get kubelet(): Promise<Kubelet> | undefined {
    return this.#kubelet;
  }

  setAll(state: PodState): Promise<void> {
    this.#state = state;
    this.#ownStates.clear();
    return this.#updateAll();
  }

  setOne(name: string, state: PodState): Promise<void> {
    this.#ownStates.set(name, state);
    return this.#updateAll();
  }

  onExec(handler: ExecHandler): Promise<void> {
    this.#onExec = handler;
    return this.#giveNode();
  }

  setLogs(name: string, text: string): Promise<void> {
    this.#logs.set(name, text);
    return this.#giveNode();
  }

  /** What it has yet to do, by the server's own pods. */
  async pending(): Promise<string[]> {
    if (!this.#kubelet && this.#ownStates.size === 0) return [];
    const nodeName = (await this.#kubelet)?.nodeName;
    const waiting = (await this.#livePods()).filter((pod) => this.#stepFor(pod, nodeName));
    return waiting.map((pod) => `${describe(pod, pod.metadata)} is changing its state`);
  }

  /** Nothing else would end the pods of our Node, and they would hold up their namespace. */
  async close(): Promise<void> {
    const kubelet = await this.#kubelet?.catch(() => undefined);
    if (!kubelet) return;
    const bound = (await this.#livePods()).filter(({ spec }) => spec.nodeName === kubelet.nodeName);
    await Promise.all(bound.map(({ metadata }) => this.#client.delete(Pod, metadata, { gracePeriodSeconds: 0 })));
    await kubelet.stop();
  }

  #giveNode(): Promise<void> {
    this.#kubelet ??= this.#startKubelet();
    return this.#updateAll();
  }

  async #startKubelet(): Promise<Kubelet> {
    const { Kubelet } = await import("./kubelet/kubelet.js");
    const kubelet = new Kubelet(this.#client, this.#cluster, {
      exec: (call) => this.#onExec(call),
      logsOf: (pod) => this.#logs.get(pod) ?? "",
    });
    await kubelet.start();
    return kubelet;
  }

  async #livePods(): Promise<Stored<typeof Pod>[]> {
    const { items } = await this.#client.list(Pod);
    return items.filter(({ metadata }) => this.#covers(metadata.namespace));
  }

  async #updateAll(): Promise<void> {
    await this.#kubelet;
    await Promise.all((await this.#livePods()).map((pod) => this.#advance(pod)));
  }

  async #update(ref: ObjectRef): Promise<void> {
    const pod = this.#informer.store.get(ref);
    if (pod) await this.#advance(pod);
  }

  /** A conflict means that this has been done meanwhile. */
  async #advance(pod: Stored<typeof Pod>): Promise<void> {
    const step = this.#stepFor(pod, (await this.#kubelet)?.nodeName);
    await step?.().catch((error: unknown) => (isConflict(error) ? undefined : unlessNotFound(error)));
  }

  #stepFor(pod: Stored<typeof Pod>, nodeName: string | undefined): (() => Promise<unknown>) | undefined {
    const client = this.#client;
    const { name, namespace, uid, deletionTimestamp, deletionGracePeriodSeconds } = pod.metadata;
    const ref = { name, namespace };
    if (deletionTimestamp) {
      const isOursToEnd = nodeName !== undefined && pod.spec.nodeName === nodeName && deletionGracePeriodSeconds !== 0;
      return isOursToEnd ? () => client.delete(Pod, ref, { gracePeriodSeconds: 0, preconditions: { uid } }) : undefined;
    }
    const needsNode = nodeName !== undefined && !pod.spec.nodeName;
    const status = statusFor(pod, this.#ownStates.get(name) ?? this.#state, client.clock.now());
    if (!needsNode && !status) return undefined;
    return async () => {
      const binding = { apiVersion: "v1", kind: "Binding", metadata: { ...ref, uid }, target: { name: nodeName } };
      if (needsNode) await client.create<Kind>(Pod, binding, { subresource: "binding" });
      if (status) await client.patch(Pod, ref, { type: "merge", subresource: "status", body: { status } });
    };
  }
}
