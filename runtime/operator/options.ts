import type { Client } from "../client/client.js";
import type { ClientOptions } from "../client/options.js";
import type { Send } from "../client/transport/transport.js";
import type { Controller } from "../controller/define/definition.js";
import type { OutsideTap } from "../controller/externals/contract.js";
import type { RunReport } from "../controller/run/report.js";
import { own } from "../core/json.js";
import type { Logger } from "../core/logger.js";
import { SLOTS } from "../resource/buckets.js";
import type { StoredObject } from "../resource/metadata.js";
import { formatSelector, requirementsOf, type Selector, selectorMatcher } from "../resource/selector.js";
import type { LeaderElectionOptions } from "./election/options.js";
import type { Tracing } from "./tracing.js";
import type { Webhook, WebhookServerOptions } from "./webhooks.js";

export const DEFAULT_BUCKETS = 32;

/** How replicas share the resources. */
export interface ScaleOut {
  /** The parts that are shared out, and so the most replicas that can work. From 1 to 256. Default: 32. */
  readonly buckets?: number | undefined;
}

/** Options of `startOperator`. */
export interface OperatorOptions extends Pick<ClientOptions, "kubeconfig" | "context"> {
  readonly controllers: readonly Controller[];
  /** Served at once, by every replica. Readiness then tells only of them, as the caches may need their conversion. */
  readonly webhooks?: readonly Webhook[] | undefined;
  /** Needed with `webhooks`. */
  readonly webhookServer?: WebhookServerOptions | undefined;
  /** You close it. Default: one made from `kubeconfig` and `context`, and closed by `stop`. */
  readonly client?: Client | undefined;
  /** The namespaces to watch. Default: all. */
  readonly namespaces?: readonly string[] | undefined;
  /** Watches the namespaces whose labels match, as they come and go. It takes the place of `namespaces`. */
  readonly namespaceSelector?: Selector | undefined;
  /** Every replica works, each on its share of the resources. It turns `leaderElection` on. */
  readonly scaleOut?: ScaleOut | undefined;
  /** Reconciles only the resources that match. What they own and read is not filtered. */
  readonly labelSelector?: Selector;
  /** Ends the names of the Leases. Default: a digest of `labelSelector`, if there is one. */
  readonly shard?: string | undefined;
  /** Each controller works only while no other process leads for any of its resources. Default: off. */
  readonly leaderElection?: boolean | LeaderElectionOptions | undefined;
  /** Where the records are kept. Only the operator may write ConfigMaps there. Default: where the Leases are. */
  readonly recordsNamespace?: string | undefined;
  /** Serves `/healthz`, `/readyz` and `/metrics`. 0 picks a free port. Default: no server. */
  readonly port?: number | undefined;
  /** Moves `/metrics` here, with TLS, for callers who pass a TokenReview and a SubjectAccessReview. */
  readonly secureMetricsPort?: number | undefined;
  /** The address of these servers. Default: all. */
  readonly host?: string | undefined;
  /** Default: JSON on standard error, or readable lines on a terminal. */
  readonly logger?: Logger | undefined;
  /** How long `stop` waits for runs in progress. Default: 25 s, within a pod's 30. */
  readonly gracePeriodMs?: number | undefined;
  /** How long the first lists may take before the start fails. Default: 2 minutes. */
  readonly cacheSyncTimeoutMs?: number | undefined;
  /** Stops the operator, even while it is starting. */
  readonly signal?: AbortSignal | undefined;
  /** @internal */
  readonly tracing?: Tracing | undefined;
  /** @internal The selectors of all shards by their names, if the config lists them. */
  readonly shardSelectors?: Readonly<Record<string, string>> | undefined;
  /** @internal The pod that this process runs in. It takes no Lease once that is terminating. */
  readonly podName?: string | undefined;
  /** @internal It refuses to work beside a leader that it does not contend with, who is expected in this namespace. */
  readonly yieldsToLeaderIn?: string | undefined;
  /** @internal */
  readonly onRun?: ((report: RunReport) => void) | undefined;
  /** @internal */
  readonly outsideTap?: OutsideTap | undefined;
  /** @internal Wraps each connection to a second cluster. */
  readonly remoteTap?: ((send: Send) => Send) | undefined;
  /** @internal Resources that fail it are not touched at all. */
  readonly confine?: ((object: StoredObject) => boolean) | undefined;
}

/**
 * Tells whether another shard reconciles a resource that has left our selector. A shard that does not know the others
 * assumes so if the labels that it selects by have only changed their values.
 */
export function otherShardTest({
  shard,
  shardSelectors,
  labelSelector = "",
}: OperatorOptions): (object: StoredObject) => boolean {
  if (shardSelectors) {
    const matchers = Object.values(shardSelectors).map(selectorMatcher);
    return ({ metadata }) => matchers.some((matches) => matches(metadata.labels));
  }
  const keys = requirementsOf(labelSelector).map(({ key }) => key);
  return ({ metadata }) => Boolean(shard) && keys.every((key) => own(metadata.labels, key) !== undefined);
}

/** Undefined without `scaleOut`. It throws for a number that cannot be used. */
export function bucketsOf({
  scaleOut,
  leaderElection,
}: Pick<OperatorOptions, "scaleOut" | "leaderElection">): number | undefined {
  if (!scaleOut) return undefined;
  const { buckets = DEFAULT_BUCKETS } = scaleOut;
  if (leaderElection === false) {
    throw new Error("scaleOut needs leaderElection, since replicas share the work by Leases.");
  }
  if (Number.isInteger(buckets) && buckets >= 1 && buckets <= SLOTS) return buckets;
  throw new RangeError(`scaleOut.buckets is ${buckets}. Use a whole number from 1 to ${SLOTS}.`);
}

/** Undefined without `namespaceSelector`. An empty one would select every namespace, which is more likely a slip. */
export function namespaceSelectorOf(
  options: Pick<OperatorOptions, "namespaces" | "namespaceSelector">,
): string | undefined {
  if (options.namespaceSelector === undefined) return undefined;
  const selector = formatSelector(options.namespaceSelector);
  if (options.namespaces?.length) throw new Error("Give namespaces or namespaceSelector, and not both.");
  if (requirementsOf(selector).length > 0) return selector;
  throw new Error("namespaceSelector is empty. To watch all namespaces, leave it out.");
}

export function assertDistinctNames({ controllers, webhooks = [] }: OperatorOptions): void {
  if (controllers.length + webhooks.length === 0) throw new Error("There is no controller to run.");
  const names = controllers.map(({ name }) => name);
  const repeated = names.find((name, index) => names.indexOf(name) !== index);
  if (repeated) throw new Error(`Two controllers are called "${repeated}". Give one of them another name option.`);
}
