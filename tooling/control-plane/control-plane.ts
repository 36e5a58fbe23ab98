import { generateKeyPairSync, randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { messageOf } from "../../runtime/core/errors.js";
import { Namespace } from "../../runtime/resource/kinds.generated.js";
import type { Binaries } from "./binaries.js";
import { connectTo, type Endpoint, kubeconfigFor } from "./endpoint.js";
import { Processes } from "./processes.js";
import { untilNothingPending } from "./wait.js";

const START_TIMEOUT_MS = 120_000;
const CONTROLLERS =
  "garbagecollector,namespace,deployment,replicaset,statefulset,daemonset,job,cronjob,ttl-after-finished,pvc-protection,resourcequota";

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

/** etcd has no password, so where possible it listens only on a socket in the private folder. */
async function etcdUrl(name: number): Promise<string> {
  return process.platform === "win32" ? `http://127.0.0.1:${await freePort()}` : `unix://localhost:${name}`;
}

/** etcd, kube-apiserver and kube-controller-manager on loopback, with random credentials. */
export class ControlPlane {
  readonly processes = new Processes();
  readonly binaries: Binaries;
  readonly kubeconfig = join(this.processes.folder, "kubeconfig");
  readonly #apiServerFlags: readonly string[];
  #token = "";
  #etcd = "";
  #port = 0;

  constructor(binaries: Binaries, apiServerFlags: readonly string[]) {
    this.binaries = binaries;
    this.#apiServerFlags = apiServerFlags;
  }

  get endpoint(): Endpoint {
    const ca = readFileSync(this.#path("certs/apiserver.crt"), "utf8");
    return { server: `https://127.0.0.1:${this.#port}`, tls: { ca }, token: this.#token, namespace: "default" };
  }

  async start(): Promise<void> {
    const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
    writeFileSync(this.#path("sa.key"), privateKey.export({ type: "sec1", format: "pem" }));
    this.rotateToken();
    await this.startEtcd();
    for (let tries = 1; ; tries++) {
      this.#port = await freePort();
      try {
        await this.startApiServer();
        break;
      } catch (error) {
        // Another process can take the port between our look and the server's bind.
        if (tries === 3 || !messageOf(error).includes("address already in use")) throw error;
      }
    }
    writeFileSync(this.kubeconfig, kubeconfigFor(this.endpoint), { mode: 0o600 });
  }

  async startEtcd(): Promise<void> {
    this.#etcd = await etcdUrl(2379);
    this.processes.start("etcd", this.binaries.etcd, [
      "--data-dir=etcd",
      `--listen-client-urls=${this.#etcd}`,
      `--advertise-client-urls=${this.#etcd}`,
      `--listen-peer-urls=${await etcdUrl(2380)}`,
      "--unsafe-no-fsync",
    ]);
  }

  /** Takes effect at the API server's next start. */
  rotateToken(): void {
    this.#token = randomBytes(24).toString("hex");
    writeFileSync(this.#path("tokens.csv"), `${this.#token},admin,admin,system:masters\n`);
  }

  async startApiServer(): Promise<void> {
    this.processes.start("kube-apiserver", this.binaries.apiServer, [
      `--etcd-servers=${this.#etcd}`,
      "--bind-address=127.0.0.1",
      "--advertise-address=127.0.0.1",
      "--endpoint-reconciler-type=none",
      `--secure-port=${this.#port}`,
      "--cert-dir=certs",
      "--service-account-key-file=sa.key",
      "--service-account-signing-key-file=sa.key",
      "--service-account-issuer=https://kubernetes.default.svc",
      "--service-cluster-ip-range=10.0.0.0/16",
      "--token-auth-file=tokens.csv",
      "--authorization-mode=RBAC",
      "--disable-admission-plugins=ServiceAccount",
      "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
      ...this.#apiServerFlags,
    ]);
    await untilNothingPending("The API server is not ready", () => this.#notReady(), {
      timeoutMs: START_TIMEOUT_MS,
      intervalMs: 100,
    });
  }

  /** The garbage collector looks for new kinds only every 30 s, so it is started afresh once a CRD is served. */
  async restartControllers(): Promise<void> {
    if (!this.binaries.controllerManager) return;
    await this.processes.kill("kube-controller-manager");
    this.processes.start("kube-controller-manager", this.binaries.controllerManager, [
      `--kubeconfig=${this.kubeconfig}`,
      `--controllers=${CONTROLLERS}`,
      "--secure-port=0",
      "--leader-elect=false",
      "--kube-api-qps=500",
      "--kube-api-burst=1000",
    ]);
  }

  async #notReady(): Promise<string[]> {
    this.processes.assertRunning();
    if (!existsSync(this.#path("certs/apiserver.key"))) return [this.processes.logTail("kube-apiserver")];
    const client = connectTo(this.endpoint, { maxRetries: 0, timeoutMs: 5000 });
    try {
      await client.parts.requester.run({ method: "GET", path: "/readyz", headers: {} }, {}, undefined, () => undefined);
      return (await client.get(Namespace, { name: "default" })) ? [] : ["the default namespace does not exist"];
    } catch (error) {
      return [messageOf(error)];
    } finally {
      await client.close();
    }
  }

  #path(name: string): string {
    return join(this.processes.folder, name);
  }
}
