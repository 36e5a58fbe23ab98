import { randomBytes } from "node:crypto";
import type { Client } from "../../runtime/client/client.js";
import { clientFor } from "../../runtime/client/create-client.js";
import { findCluster } from "../../runtime/client/find-cluster.js";
import { jsonEqual } from "../../runtime/core/json.js";
import type { Permissions } from "../../runtime/operator/permissions.js";
import { WEBHOOKS } from "../../runtime/operator/webhooks.js";
import { Namespace } from "../../runtime/resource/kinds.generated.js";
import { startTestCluster } from "../../runtime/testing/cluster.js";
import type { Endpoint } from "../../runtime/testing/endpoint.js";
import { installCrds } from "../../runtime/testing/install-crds.js";
import { PodSimulator } from "../../runtime/testing/pods.js";
import { type Grant, grantAccess } from "../../runtime/testing/service-account.js";
import { unregisterAdmissions, unregisterConversion } from "../../runtime/testing/webhooks/register.js";
import type { WebhookAccess } from "./protocol.js";
import { assertTokenAccepted } from "./token-check.js";

export interface CrdPaths {
  readonly own: readonly string[];
  readonly read: readonly string[];
}

/** In a real cluster, a controller must be able to see that the operator there is leading. */
const FIND_LEADER = { apiGroups: ["coordination.k8s.io"], resources: ["leases"], verbs: ["list"] };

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
  stop(): Promise<void>;
}

async function throwawayBackend(crds: CrdPaths): Promise<Backend> {
  const cluster = await startTestCluster({ crds: [...crds.own, ...crds.read] });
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
    install: ({ own, read }) => cluster.installCrds([...own, ...read]),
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

  /** New permissions get a new account, so that no right that was withdrawn lingers. */
  async endpointFor(
    controller: string,
    permissions: Permissions,
    namespaces: readonly string[] = [],
  ): Promise<Endpoint> {
    const { admin, address, throwaway } = this.backend;
    const wanted = [permissions, namespaces];
    let grant = this.#grants.get(controller);
    if (!grant || !jsonEqual(grant.wanted, wanted)) {
      await grant?.revoke();
      for (const name of throwaway ? namespaces : []) await admin.apply(Namespace, { metadata: { name } });
      const account = { name: `${this.#namespace}-${controller}-${++this.#accounts}`, namespace: this.#namespace };
      const granted = throwaway ? permissions : { ...permissions, cluster: [...permissions.cluster, FIND_LEADER] };
      grant = { ...(await grantAccess(admin, account, granted, namespaces)), wanted };
      this.#grants.set(controller, grant);
    }
    const endpoint = { ...address, token: grant.token, namespace: this.#namespace };
    if (!throwaway) await assertTokenAccepted(endpoint);
    return endpoint;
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
