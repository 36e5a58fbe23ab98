import type { Client } from "../../runtime/client/client.js";
import { getOrCreate } from "../../runtime/core/collections.js";
import type { Conversion } from "../../runtime/webhooks/conversion/define.js";
import { findBinaries, noControllerManager } from "./binaries.js";
import { ControlPlane } from "./control-plane.js";
import { openLazyClusterSocket, requestCluster } from "./lazy-cluster-socket.js";
import { connectTo, type Endpoint } from "./endpoint.js";
import { installCrds } from "./install-crds.js";
import type { LocalWebhooks } from "./webhooks/local-webhooks.js";

const SHARED_CLUSTER = "KUBEWRIGHT_TEST_CLUSTER";
const SECOND_SOCKET = "KUBEWRIGHT_TEST_SECOND_CLUSTER_SOCKET";
const SHARED_SOCKET = "KUBEWRIGHT_TEST_CLUSTER_SOCKET";

/** Options of `startTestCluster`. */
export interface TestClusterOptions {
  /** Files and folders, or CRDs as objects. */
  readonly crds?: readonly (string | object)[] | undefined;
  /** Served from this process for as long as the cluster runs, since a conversion holds for all namespaces. */
  readonly conversions?: readonly Conversion[] | undefined;
  /** Further flags for kube-apiserver. */
  readonly apiServerFlags?: readonly string[] | undefined;
}

/** What a sandbox needs of a cluster. */
export interface ClusterHandle {
  readonly endpoint: Endpoint;
  readonly kubeconfig: string;
  readonly hasControllers: boolean;
}

/** A real, throwaway control plane. Get one from `startTestCluster`. */
export class TestCluster {
  /** Has every permission. */
  readonly client: Client;
  /** The path of a kubeconfig with every permission. */
  readonly kubeconfig: string;
  /** @internal */
  readonly controlPlane: ControlPlane;
  /** By the CRD's name. */
  readonly #converters = new Map<string, Promise<LocalWebhooks>>();
  readonly #crds: TestClusterOptions["crds"];
  #second: Promise<TestCluster> | undefined;

  /** @internal */
  constructor(controlPlane: ControlPlane, crds?: TestClusterOptions["crds"]) {
    this.#crds = crds;
    this.controlPlane = controlPlane;
    this.client = connectTo(controlPlane.endpoint);
    this.kubeconfig = controlPlane.kubeconfig;
  }

  /** @internal */
  get handle(): ClusterHandle {
    const { endpoint, kubeconfig, binaries } = this.controlPlane;
    return { endpoint, kubeconfig, hasControllers: binaries.controllerManager !== undefined };
  }

  /** @internal Another control plane, with the CRDs that this one began with. It starts on first use, and stops with this one. */
  second(): Promise<TestCluster> {
    this.#second ??= startTestCluster({ crds: this.#crds });
    return this.#second;
  }

  /** Installs or updates CRDs, and waits until they are served. */
  async installCrds(crds: readonly (string | object)[]): Promise<void> {
    if (await installCrds(this.client, crds)) await this.controlPlane.restartControllers();
  }

  /** @internal Each CRD's conversion is served once. */
  async serveConversions(conversions: readonly Conversion[]): Promise<void> {
    for (const { name, definition } of conversions) {
      const serve = async (): Promise<LocalWebhooks> => {
        const { serveLocally } = await import("./webhooks/local-webhooks.js");
        const { client } = this;
        const options = {
          name,
          admin: client,
          reader: client,
          logger: client.logger,
          scope: { namespacesFor: () => [] },
        };
        return serveLocally({ admissions: [], conversions: [definition] }, options);
      };
      await getOrCreate(this.#converters, name, serve);
    }
  }

  /** Ends the processes and removes their files. That also happens if this process exits or is killed. */
  async stop(): Promise<void> {
    await Promise.allSettled([...this.#converters.values()].map(async (served) => (await served).stop()));
    await (await this.#second?.catch(() => undefined))?.stop();
    await this.client.close();
    await this.controlPlane.processes.stop();
  }
}

/** Starts etcd, kube-apiserver and kube-controller-manager on loopback, installing them on first use. */
export async function startTestCluster(options: TestClusterOptions = {}): Promise<TestCluster> {
  const tell = (message: string): void => void process.stderr.write(`kubewright: ${message}\n`);
  const binaries = await findBinaries(process.env, tell);
  if (!binaries.controllerManager) tell(noControllerManager(process.env));
  const controlPlane = new ControlPlane(binaries, options.apiServerFlags ?? []);
  let cluster: TestCluster | undefined;
  try {
    await controlPlane.start();
    cluster = new TestCluster(controlPlane, options.crds);
    await installCrds(cluster.client, options.crds ?? []);
    await cluster.serveConversions(options.conversions ?? []);
    await controlPlane.restartControllers();
    return cluster;
  } catch (error) {
    await (cluster ?? controlPlane.processes).stop();
    throw error;
  }
}

/** Options of `shareTestCluster`. */
export interface SharedClusterOptions extends TestClusterOptions {
  /** Starts it only when a test first asks for a sandbox, within that test's time. */
  readonly lazy?: boolean | undefined;
}

/** Provides the one cluster that all sandboxes of a test run use. Call it from a global setup. Returns its teardown. */
export async function shareTestCluster(options: SharedClusterOptions = {}): Promise<() => Promise<void>> {
  let starting: Promise<TestCluster> | undefined;
  const first = (): Promise<TestCluster> => {
    starting ??= startTestCluster(options);
    return starting;
  };
  const start = async (): Promise<string> => JSON.stringify((await first()).handle);
  // Test workers start later, and inherit the environment.
  const lazySocket = options.lazy ? await openLazyClusterSocket(start) : undefined;
  if (lazySocket) process.env[SHARED_SOCKET] = lazySocket.address;
  else process.env[SHARED_CLUSTER] = await start();
  const secondSocket = await openLazyClusterSocket(async () => JSON.stringify((await (await first()).second()).handle));
  process.env[SECOND_SOCKET] = secondSocket.address;
  return async () => {
    delete process.env[SECOND_SOCKET];
    secondSocket.close();
    delete process.env[lazySocket ? SHARED_SOCKET : SHARED_CLUSTER];
    lazySocket?.close();
    await (await starting?.catch(() => undefined))?.stop();
  };
}

export async function sharedClusterOnDemand(): Promise<ClusterHandle> {
  const lazySocket = process.env[SHARED_SOCKET];
  return lazySocket ? (JSON.parse(await requestCluster(lazySocket)) as ClusterHandle) : sharedCluster();
}

/** The companion of `own`, or else of the shared cluster. */
export async function secondClusterOnDemand(own: TestCluster | undefined): Promise<ClusterHandle> {
  if (own) return (await own.second()).handle;
  const lazySocket = process.env[SECOND_SOCKET];
  if (!lazySocket) throw new Error("There is no second test cluster. Call shareTestCluster from vitest's globalSetup.");
  return JSON.parse(await requestCluster(lazySocket)) as ClusterHandle;
}

export function sharedCluster(): ClusterHandle {
  const handle = process.env[SHARED_CLUSTER];
  if (handle) return JSON.parse(handle) as ClusterHandle;
  throw new Error(
    "There is no shared test cluster. Call shareTestCluster from vitest's globalSetup, or give the cluster option.",
  );
}
