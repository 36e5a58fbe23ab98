import { randomBytes } from "node:crypto";
import { Client } from "../runtime/client/client.js";
import type { ApplyOptions, WriteOptions } from "../runtime/client/options.js";
import { type Controller, type Definition, hasInventoryAtHome } from "../runtime/controller/define/definition.js";
import { keepsRecords } from "../runtime/controller/records/resource-record.js";
import type { RunReport } from "../runtime/controller/run/report.js";
import { sharedAbortController } from "../runtime/core/async.js";
import { messageOf } from "../runtime/core/errors.js";
import { formatLine } from "../runtime/core/log-format.js";
import { loggerFrom } from "../runtime/core/logger.js";
import { permissionsOf } from "../tooling/rbac/controller-permissions.js";
import type { Account } from "../tooling/rbac/rbac-objects.js";
import type { Webhook } from "../runtime/operator/webhooks.js";
import type { Input, Kind, ObjectInit, Stored } from "../runtime/resource/kind.js";
import { Namespace, type PolicyRule, Secret } from "../runtime/resource/kinds.generated.js";
import type { StoredObject } from "../runtime/resource/metadata.js";
import {
  type ClusterHandle,
  secondClusterOnDemand,
  sharedClusterOnDemand,
  type TestCluster,
} from "../tooling/control-plane/cluster.js";
import { connectTo, kubeconfigFor } from "../tooling/control-plane/endpoint.js";
import { HostedOperator } from "./hosted-operator.js";
import type { ExecHandler } from "../tooling/control-plane/kubelet/exec-handler.js";
import { PodSimulator, type PodState } from "../tooling/control-plane/pod-simulator.js";
import { createSample } from "./samples.js";
import { type Grant, grantAccess } from "../tooling/control-plane/service-account.js";
import { clusterActivity, undelivered, unestablishedCrds, unfinishedReplacements } from "./settling.js";
import { type RecordedWrite, FaultInjector, type FaultInjectorHooks } from "./fault-injector.js";
import { untilNothingPending } from "../tooling/control-plane/wait.js";
import {
  deleteOutsideThings,
  describeThingsLeft,
  thingMakersIn,
  thingsToDelete,
} from "../tooling/control-plane/outside-things.js";
import { type PerCluster, placeOf, SANDBOX_LABEL, WrittenObjects } from "./written-objects.js";

const DEFAULT_TIMEOUT_MS = 20_000;

/** Options of `withSandbox`. */
export interface SandboxOptions {
  /** Default: the one from `shareTestCluster`. */
  readonly cluster?: TestCluster | undefined;
  /** Default: `ready`. */
  readonly pods?: PodState | undefined;
  /** Lets controllers read and write in all namespaces. Default: only if one of them has a cluster-scoped kind, or children outside its namespace. */
  readonly clusterWide?: boolean | undefined;
  /** For `settle`, `waitFor`, and the deletion of outside things at the end. Default: 20 s. */
  readonly timeoutMs?: number | undefined;
}

interface HostOptions {
  /** Whether it works only while it holds its controllers' Leases. */
  readonly elected: boolean;
  readonly onWrite?: FaultInjectorHooks["onWrite"] | undefined;
}

/** A sandbox's share of the second control plane: a namespace of the same name, and what becomes of its pods. */
interface SecondCluster {
  readonly kubeconfig: string;
  readonly admin: Client;
  /** Its writes are tracked. */
  readonly client: Client;
  readonly pods: PodSimulator;
}

function reachesOut(definition: Definition): boolean {
  return definition.kind.scope === "Cluster" || hasInventoryAtHome(definition);
}

/** Cluster-scoped objects have no namespace to keep tests apart, so they get a label instead. */
class LabellingClient extends Client {
  override create<K extends Kind>(kind: K, object: Input<K>, options?: WriteOptions): Promise<Stored<K>> {
    return super.create(kind, this.#labelled(kind, object), options);
  }

  override apply<K extends Kind>(kind: K, object: Input<K>, options?: ApplyOptions): Promise<Stored<K>> {
    return super.apply(kind, this.#labelled(kind, object), options);
  }

  #labelled<T extends ObjectInit>(kind: Kind, object: T): T {
    if (kind.scope !== "Cluster" || !object.metadata) return object;
    return {
      ...object,
      metadata: { ...object.metadata, labels: { ...object.metadata.labels, [SANDBOX_LABEL]: this.namespace } },
    };
  }
}

/** One test's share of a cluster. Get one from `withSandbox`. */
export class Sandbox {
  /** New for each sandbox. Use it in the names of cluster-scoped objects too. */
  readonly namespace = `test-${randomBytes(5).toString("hex")}`;
  /** @internal Apart from `namespace`, so that a test sees no record among its own ConfigMaps. */
  readonly recordsNamespace = `records-${randomBytes(5).toString("hex")}`;
  /** Has every permission, and defaults to `namespace`. */
  readonly client: Client;
  /** What the controllers have written, in order, without Events. Empty it to look at what comes next. */
  readonly writes: RecordedWrite[] = [];
  /** What the controllers and webhooks have logged, one readable line each. */
  readonly logs: string[] = [];
  /** @internal */
  readonly operators: HostedOperator[] = [];
  /** @internal */
  faults: Pick<FaultInjectorHooks, "faultFor" | "onOutsideCall" | "onSpared"> & { watchLagMs?: number } = {};
  /** @internal */
  runCount = 0;
  /** @internal Whether a `reconcile` has returned as ready, or after a write to anything but its own resource. */
  hasDoneWork = false;
  /** @internal */
  onRun: ((report: RunReport) => void) | undefined;
  /** @internal */
  readonly pods: PodSimulator;
  readonly #cluster: ClusterHandle;
  readonly #admin: Client;
  readonly #timeoutMs: number;
  readonly #clusterWide: boolean;
  readonly #closing = sharedAbortController();
  readonly #grants: Grant[] = [];
  readonly #ownCluster: TestCluster | undefined;
  readonly #webhookStops: (() => Promise<void>)[] = [];
  readonly #logger = loggerFrom((level, message, fields) =>
    this.logs.push(`${level} ${formatLine(message, { ...fields, reconcileID: undefined, requestID: undefined })}`),
  );
  readonly #written = new WrittenObjects(this.namespace);
  /** The last controller of each name that has been started, if it has externals. */
  readonly #withExternals = new Map<string, Controller>();
  #podState: PodState;
  #second: Promise<SecondCluster> | undefined;

  /** @internal */
  constructor(cluster: ClusterHandle, options: SandboxOptions) {
    this.#cluster = cluster;
    this.#ownCluster = options.cluster;
    this.#podState = options.pods ?? "ready";
    this.#clusterWide = options.clusterWide ?? false;
    this.#timeoutMs = options.timeoutMs ?? DEFAULT_TIMEOUT_MS;
    this.#admin = connectTo({ ...this.#cluster.endpoint, namespace: this.namespace });
    this.client = this.#tracking(this.#admin, { isRemote: false });
    this.pods = this.#podsIn(this.#admin, cluster);
  }

  /** @internal */
  get written(): WrittenObjects["versions"] {
    return this.#written.versions;
  }

  /** @internal */
  get statusWritten(): WrittenObjects["statusWritten"] {
    return this.#written.statusWritten;
  }

  /** @internal */
  get sparing(): WrittenObjects["sparing"] {
    return this.#written.sparing;
  }

  /**
   * Puts the kubeconfig of a second control plane in a Secret here, for `ctx.cluster`. Gives a client for that cluster,
   * which has a namespace of the same name as this one. The control plane starts on first use, and all tests share it.
   */
  async secondCluster({ secret, key = "value" }: { secret: string; key?: string | undefined }): Promise<Client> {
    this.#second ??= this.#openSecond();
    const { kubeconfig, client } = await this.#second;
    await this.client.apply(Secret, { metadata: { name: secret }, stringData: { [key]: kubeconfig } });
    return client;
  }

  /** @internal The client for the cluster of a path that `objects` has given. */
  async clientFor(path: string): Promise<Client> {
    const [client] = placeOf(path, { home: this.client, second: (await this.#second)?.client });
    return client;
  }

  /**
   * Starts controllers in one operator, under the RBAC that `kubewright manifests` would give them. They see only this
   * sandbox's resources. Returns the function that stops them.
   */
  async run(...controllers: Controller[]): Promise<() => Promise<void>> {
    const hosted = await this.host(controllers, { elected: false });
    this.operators.push(hosted);
    await hosted.started();
    return () => this.retire(hosted);
  }

  /**
   * Serves webhooks until the sandbox closes. Admission sees only this sandbox's objects, and reads under the RBAC that
   * `kubewright manifests` would give it. A conversion is served once for the whole cluster.
   */
  async serve(...webhooks: Webhook[]): Promise<void> {
    const { serveInSandbox } = await import("./webhooks/sandbox-webhooks.js");
    const place = {
      name: `${this.namespace}-webhooks-${randomBytes(3).toString("hex")}`,
      admin: this.#admin,
      endpoint: this.#cluster.endpoint,
      cluster: this.#ownCluster,
      label: SANDBOX_LABEL,
      logger: this.#logger,
    };
    this.#webhookStops.push(await serveInSandbox(webhooks, place));
  }

  /** @internal Starts an operator. Until it is among `operators`, nothing waits for it or stops it. */
  async host(controllers: readonly Controller[], { elected, onWrite }: HostOptions): Promise<HostedOperator> {
    const clusterWide = this.#clusterWide || controllers.some(({ definition }) => reachesOut(definition));
    const namespaces = clusterWide ? [] : [this.namespace];
    const account = { name: `${this.namespace}-${this.#grants.length}`, namespace: this.namespace };
    const definitions = controllers.map(({ definition }) => definition);
    const [grant] = await Promise.all([
      grantAccess(this.#admin, account, permissionsOf(definitions, { isElected: elected }), namespaces),
      definitions.some(keepsRecords) && this.#allowRecords(account, permissionsOf(definitions).own),
    ]);
    this.#grants.push(grant);
    for (const it of controllers) if (it.definition.externals.length > 0) this.#withExternals.set(it.name, it);
    return new HostedOperator({
      controllers,
      // A cluster-wide operator sees every test's resources, and must touch only this one's.
      confine: (object) => this.#written.owns(object),
      endpoint: { ...this.#cluster.endpoint, token: grant.token, namespace: this.namespace },
      namespaces,
      recordsNamespace: this.recordsNamespace,
      isElected: elected,
      logger: this.#logger,
      watchLagMs: this.faults.watchLagMs ?? 0,
      faultFor: (target) =>
        this.faults.faultFor?.(
          target.namespace === this.recordsNamespace ? { ...target, resource: "records" } : target,
        ),
      onOutsideCall: (call, answer) => this.faults.onOutsideCall?.(call, answer),
      onSpared: (thing) => this.faults.onSpared?.(thing),
      onRun: (report) => this.#noteRun(report),
      onMarker: (path) => this.#written.wroteMarker(path),
      onWrite: (write, path, answer) => {
        this.writes.push(write);
        if (write.resource.endsWith("/status") || Object.hasOwn(write.body ?? {}, "status")) {
          this.#written.wroteStatus(path);
        }
        this.#written.wrote(path, answer);
        onWrite?.(write, path, answer);
      },
    });
  }

  /** @internal */
  retire(hosted: HostedOperator): Promise<void> {
    if (this.operators.includes(hosted)) this.operators.splice(this.operators.indexOf(hosted), 1);
    return hosted.stop();
  }

  /** Waits until the controllers are idle and up to date, rollouts have finished, and garbage has been collected. */
  settle(): Promise<void> {
    return this.settleUnless(() => false);
  }

  /** @internal */
  settleUnless(isHopeless: () => boolean): Promise<void> {
    // Each look reads every object, which takes the server's time from the work that is awaited.
    const polling = { timeoutMs: this.#timeoutMs, maxIntervalMs: 160 };
    return untilNothingPending("Not settled", () => (isHopeless() ? [] : this.#pending()), polling);
  }

  /** Waits until `condition` gives something truthy, and returns that. A throw counts as not yet. */
  async waitFor<T>(condition: () => T | Promise<T>): Promise<NonNullable<Exclude<T, false>>> {
    let value: T | undefined;
    const pending = async (): Promise<string[]> => {
      let why = "the condition does not hold";
      try {
        value = await condition();
        if (value) return [];
      } catch (error) {
        why = messageOf(error);
      }
      return [why, ...this.operators.flatMap((hosted) => [...hosted.activity(), ...hosted.failures()])];
    };
    await untilNothingPending("Still waiting", pending, { timeoutMs: this.#timeoutMs });
    return value as NonNullable<Exclude<T, false>>;
  }

  /** Changes what becomes of this sandbox's pods, present and future. */
  async setPods(state: PodState): Promise<void> {
    this.#podState = state;
    await this.pods.setAll(state);
    await (await this.#second)?.pods.setAll(state);
  }

  /** Changes what becomes of the pod of this name, and of its successors, until the next `setPods`. */
  setPod(name: string, state: PodState): Promise<void> {
    return this.pods.setOne(name, state);
  }

  /** Answers every `exec` in this sandbox's pods. The API server still checks the pod, the container and the right. */
  onExec(handler: ExecHandler): Promise<void> {
    return this.pods.onExec(handler);
  }

  /** Sets what every container of the pod of this name has logged. */
  setLogs(name: string, text: string): Promise<void> {
    return this.pods.setLogs(name, text);
  }

  /** Creates every object of a YAML file here, and returns the first `kind`. If that is cluster-scoped, it is named `namespace`. */
  createFromFile<K extends Kind>(kind: K, file: string): Promise<Stored<K>> {
    return createSample(this.client, kind, file);
  }

  /** Asks for the deletion of every `kind` in this sandbox. */
  async deleteAll(kind: Kind): Promise<void> {
    const { items } = await this.client.list(kind);
    for (const object of items) if (this.#written.owns(object)) await this.client.delete(kind, object.metadata);
  }

  /** @internal The objects that the test or its controllers have written and that still exist, by path. */
  async objects(): Promise<Map<string, StoredObject>> {
    return this.#written.read(await this.#admins());
  }

  /** @internal */
  async open(): Promise<void> {
    await this.#admin.create(Namespace, { metadata: { name: this.namespace } });
  }

  /** @internal The namespace goes in the background. */
  async close(): Promise<void> {
    // What a failure here leaves is named below.
    await this.#deleteOutsideThings().catch(() => undefined);
    await Promise.all(this.operators.splice(0).map((hosted) => hosted.stop()));
    this.#closing.abort();
    const second = await this.#second?.catch(() => undefined);
    if (!second) this.#second = undefined;
    try {
      await this.#reportThingsLeft();
      await Promise.all(this.#webhookStops.splice(0).map((stop) => stop()));
      await this.pods.close();
      await second?.pods.close();
      await this.#written.remove(await this.#admins());
      await Promise.all(this.#grants.map((grant) => grant.revoke()));
      await this.#admin.delete(Namespace, { name: this.namespace });
      await second?.admin.delete(Namespace, { name: this.namespace });
    } finally {
      await Promise.all([this.#admin.close(), second?.admin.close()]);
    }
  }

  /** A controller that the test has stopped is started again, if there is a thing to delete. */
  async #deleteOutsideThings(): Promise<void> {
    const controllers = [...this.#withExternals.values()];
    if (controllers.length === 0) return;
    this.faults = {};
    const running = new Set(this.operators.flatMap((hosted) => hosted.controllers.map(({ name }) => name)));
    const stopped = controllers.filter(({ name }) => !running.has(name));
    if (stopped.length > 0 && (await thingsToDelete(this.#admin, this.recordsNamespace)).length > 0) {
      await this.run(...stopped);
    }
    await deleteOutsideThings({
      admin: this.#admin,
      recordsNamespace: this.recordsNamespace,
      makers: thingMakersIn(controllers.map(({ definition }) => definition)),
      timeoutMs: this.#timeoutMs,
      owns: (resource) => this.#written.owns(resource),
      isHopeless: async () => this.operators.some((it) => it.hasUnknownCreate) && (await this.#pending()).length === 0,
    });
  }

  /** A throw would hide the test's own failure. */
  async #reportThingsLeft(): Promise<void> {
    const left = this.#withExternals.size > 0 ? await thingsToDelete(this.#admin, this.recordsNamespace) : [];
    if (left.length > 0) console.warn(`kubewright: ${describeThingsLeft(left)}`);
  }

  async #admins(): Promise<PerCluster<Client>> {
    return { home: this.#admin, second: (await this.#second)?.admin };
  }

  async #openSecond(): Promise<SecondCluster> {
    const cluster = await secondClusterOnDemand(this.#ownCluster);
    const admin = connectTo({ ...cluster.endpoint, namespace: this.namespace });
    await admin.create(Namespace, { metadata: { name: this.namespace } });
    const client = this.#tracking(admin, { isRemote: true });
    return { kubeconfig: kubeconfigFor(cluster.endpoint), admin, client, pods: this.#podsIn(admin, cluster) };
  }

  #tracking(admin: Client, place: { readonly isRemote: boolean }): Client {
    const injector = new FaultInjector({ onWrite: (_write, path, answer) => this.#written.wrote(path, answer) });
    const send = injector.wrap(admin.parts.connections.send, place);
    return new LabellingClient(admin.derive({}, { send }).parts);
  }

  #podsIn(admin: Client, cluster: ClusterHandle): PodSimulator {
    return new PodSimulator(
      admin,
      cluster,
      this.#podState,
      (it) => this.#written.hasNamespace(it),
      this.#closing.signal,
    );
  }

  /** That namespace is left to go with the cluster, as deleting one is much work for the controller manager. */
  async #allowRecords(account: Account, watched: readonly PolicyRule[]): Promise<void> {
    await this.#admin.apply(Namespace, { metadata: { name: this.recordsNamespace } });
    await grantAccess(this.#admin, account, { watched, cluster: [], own: [], fallback: [] }, [this.recordsNamespace]);
  }

  #noteRun(report: RunReport): void {
    const { object, reachedEnd, unready, writes, outsideCalls } = report;
    const hasWritten = outsideCalls.length > 0 || writes.some(({ uid }) => uid !== object.metadata.uid);
    this.runCount++;
    this.hasDoneWork ||= reachedEnd && !object.metadata.deletionTimestamp && (!unready || hasWritten);
    this.onRun?.(report);
  }

  async #pending(): Promise<string[]> {
    const activity = (): string[] => this.operators.flatMap((hosted) => hosted.activity());
    const runsBefore = this.runCount;
    if (activity().length > 0) return activity();
    const objects = [...(await this.objects()).values()];
    const working = [
      ...(await this.pods.pending()),
      ...((await (await this.#second)?.pods.pending()) ?? []),
      ...unestablishedCrds(objects),
      ...(this.operators.length > 0 ? unfinishedReplacements(objects) : []),
      ...(this.#cluster.hasControllers ? clusterActivity(objects, this.#written.uids, this.pods.allBecomeReady) : []),
    ];
    if (working.length > 0) return working;
    const matters = (object: StoredObject): boolean =>
      this.#written.owns(object) || this.#written.uids.has(object.metadata.uid);
    const lagging = await Promise.all(
      this.operators.map(async ({ operator }) => (operator ? undelivered(this.#admin, operator, matters) : [])),
    );
    return [
      ...lagging.flat(),
      ...activity(),
      ...(this.runCount === runsBefore ? [] : ["the controller keeps running"]),
    ];
  }
}

/** Runs `test` in a new namespace of the test cluster, and cleans up afterwards, outside things too. */
export async function withSandbox<T>(test: (sandbox: Sandbox) => Promise<T>, options: SandboxOptions = {}): Promise<T> {
  const sandbox = new Sandbox(options.cluster?.handle ?? (await sharedClusterOnDemand()), options);
  try {
    await sandbox.open();
    return await test(sandbox);
  } finally {
    await sandbox.close();
  }
}
