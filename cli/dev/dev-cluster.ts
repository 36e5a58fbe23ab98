import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import type { Client } from "../../runtime/client/client.js";
import { clientFor } from "../../runtime/client/create-client.js";
import { findCluster } from "../../runtime/client/auth/find-cluster.js";
import { jsonEqual } from "../../runtime/core/json.js";
import type { Permissions } from "../../tooling/rbac/controller-permissions.js";
import { WEBHOOKS } from "../../runtime/operator/webhooks.js";
import { Namespace, Secret } from "../../runtime/resource/kinds.generated.js";
import { startTestCluster, type TestCluster } from "../../tooling/control-plane/cluster.js";
import type { Endpoint } from "../../tooling/control-plane/endpoint.js";
import { installCrds } from "../../tooling/control-plane/install-crds.js";
import { PodSimulator } from "../../tooling/control-plane/pod-simulator.js";
import { type Grant, grantAccess } from "../../tooling/control-plane/service-account.js";
import { unregisterAdmissions, unregisterConversion } from "../../tooling/control-plane/webhooks/register.js";
import type { WebhookAccess } from "./protocol.js";
import { assertTokenAccepted } from "./token-check.js";

export interface CrdPaths {
  readonly own: readonly string[];
  readonly read: readonly string[];
}

/** In a real cluster, a controller must be able to see that the operator there is leading. */
const FIND_LEADER = { apiGroups: ["coordination.k8s.io"], resources: ["leases"], verbs: ["list"] };

export const SECOND_CLUSTER_SECRET = "second-cluster";

interface Backend {
  readonly admin: Client;
  readonly address: Pick<Endpoint, "server" | "proxyUrl" | "tls">;
  /** The start of a kubectl command for this cluster. */
  readonly kubectl: readonly string[];
  readonly kubeconfig: string | undefined;
  readonly throwaway: boolean;
  /** Only for a throwaway cluster, which alone can call this machine. */
  readonly adminEndpoint: Endpoint | undefined;
  install(crds: CrdPaths): Promise<unknown>;
  /** Only for a throwaway cluster. Starts a second control plane, and gives the path of its kubeconfig. */
  readonly startSecond?: () => Promise<string>;
  stop(): Promise<void>;
}

async function throwawayBackend(crds: CrdPaths): Promise<Backend> {
  let installed = [...crds.own, ...crds.read];
  const cluster = await startTestCluster({ crds: installed });
  let second: TestCluster | undefined;
  const stopping = new AbortController();
  new PodSimulator(cluster.client, cluster.handle, "ready", () => true, stopping.signal);
  const { binaries, endpoint } = cluster.controlPlane;
  return {
    admin: cluster.client,
    address: { server: endpoint.server, tls: endpoint.tls },
    kubectl: [binaries.kubectl ?? "kubectl", "--kubeconfig", cluster.kubeconfig],
    kubeconfig: cluster.kubeconfig,
    throwaway: true,
    adminEndpoint: endpoint,
    async install({ own, read }) {
      installed = [...own, ...read];
      await Promise.all([cluster, second].map(async (it) => it?.installCrds(installed)));
    },
    async startSecond() {
      second = await cluster.second();
      await second.installCrds(installed);
      new PodSimulator(second.client, second.handle, "ready", () => true, stopping.signal);
      return second.kubeconfig;
    },
    stop: () => {
      stopping.abort();
      return cluster.stop();
    },
  };
}

/** Others' CRDs are never installed in a real cluster. Ours stay afterwards, as deleting them would delete their objects. */
async function realBackend(crds: CrdPaths, context: string, kubeconfig: string | undefined): Promise<Backend> {
  const access = await findCluster({ context, kubeconfig });
  const admin = clientFor(access);
  const { cert: _cert, key: _key, ...tls } = (await access.load(false)).tls;
  await installCrds(admin, crds.own);
  return {
    admin,
    address: { server: access.server.href, proxyUrl: access.proxyUrl, tls },
    kubectl: ["kubectl", ...(kubeconfig ? ["--kubeconfig", kubeconfig] : []), "--context", context],
    kubeconfig,
    throwaway: false,
    adminEndpoint: undefined,
    install: ({ own }) => installCrds(admin, own),
    stop: () => admin.close(),
  };
}

/** The cluster of a `dev` run, and a ServiceAccount in it for each controller. */
export class DevCluster {
  readonly backend: Backend;
  readonly #namespace = `kubewright-dev-${randomBytes(3).toString("hex")}`;
  readonly #grants = new Map<string, Grant & { readonly wanted: unknown }>();
  #accounts = 0;
  #hasSecond = false;
  #converted: readonly string[] = [];

  private constructor(backend: Backend) {
    this.backend = backend;
  }

  /** Only an explicit context leads to a real cluster. */
  static async open(
    crds: CrdPaths,
    { context, kubeconfig }: { context?: string | undefined; kubeconfig?: string | undefined },
  ): Promise<DevCluster> {
    const cluster = new DevCluster(
      await (context === undefined ? throwawayBackend(crds) : realBackend(crds, context, kubeconfig)),
    );
    await cluster.backend.admin.create(Namespace, { metadata: { name: cluster.#namespace } });
    return cluster;
  }

  /** Where a controller's account and records lie, unless `endpointFor` is told otherwise. It goes at the end. */
  get namespace(): string {
    return this.#namespace;
  }

  /** New permissions get a new account, so that no right that was withdrawn lingers. Its records lie in `home`. */
  async endpointFor(
    controller: string,
    permissions: Permissions,
    namespaces: readonly string[] = [],
    home = this.#namespace,
  ): Promise<Endpoint> {
    const { admin, address, throwaway } = this.backend;
    const wanted = [permissions, namespaces, home];
    let grant = this.#grants.get(controller);
    if (!grant || !jsonEqual(grant.wanted, wanted)) {
      await grant?.revoke();
      for (const name of throwaway ? namespaces : []) await admin.apply(Namespace, { metadata: { name } });
      if (!(await admin.get(Namespace, { name: home }))) await admin.create(Namespace, { metadata: { name: home } });
      const account = { name: `${this.#namespace}-${controller}-${++this.#accounts}`, namespace: home };
      const granted = throwaway ? permissions : { ...permissions, cluster: [...permissions.cluster, FIND_LEADER] };
      grant = { ...(await grantAccess(admin, account, granted, namespaces)), wanted };
      this.#grants.set(controller, grant);
    }
    const endpoint = { ...address, token: grant.token, namespace: home };
    if (!throwaway) await assertTokenAccepted(endpoint);
    return endpoint;
  }

  /** Gives the path of its kubeconfig, and undefined if it runs already or this is a real cluster. */
  async startSecond(): Promise<string | undefined> {
    const { admin, startSecond } = this.backend;
    if (this.#hasSecond || !startSecond) return undefined;
    const kubeconfig = await startSecond();
    const metadata = { name: SECOND_CLUSTER_SECRET, namespace: "default" };
    await admin.apply(Secret, { metadata, stringData: { value: readFileSync(kubeconfig, "utf8") } });
    this.#hasSecond = true;
    return kubeconfig;
  }

  /** Any other CRD that an earlier save converted stops naming that converter, which is gone. */
  async keepConversions(crds: readonly string[]): Promise<void> {
    const { admin, throwaway } = this.backend;
    if (!throwaway) return;
    for (const name of this.#converted.filter((it) => !crds.includes(it))) await unregisterConversion(admin, name);
    this.#converted = crds;
  }

  /** Undefined if webhooks are not to be served. What an earlier save registered then goes. */
  async webhookAccess(
    reads: Permissions | undefined,
    namespaces: readonly string[] = [],
  ): Promise<WebhookAccess | undefined> {
    const { admin, adminEndpoint } = this.backend;
    const name = this.#namespace;
    if (!adminEndpoint) return undefined;
    if (!reads) return void (await unregisterAdmissions(admin, name));
    return {
      name,
      admin: { ...adminEndpoint, namespace: name },
      reader: await this.endpointFor(WEBHOOKS, reads, namespaces),
    };
  }

  async close(): Promise<void> {
    try {
      if (this.backend.throwaway) return;
      await Promise.all([...this.#grants.values()].map((grant) => grant.revoke()));
      await this.backend.admin.delete(Namespace, { name: this.#namespace });
    } finally {
      await this.backend.stop();
    }
  }
}
