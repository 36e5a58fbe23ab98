import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { bundleUnit, nodeArguments } from "../generator/deploy/bundle.js";
import { loadProject } from "../generator/project/project.js";
import { freePort } from "../runtime/testing/control-plane.js";
import { type Endpoint, kubeconfigFor } from "../runtime/testing/endpoint.js";
import { SCRATCH } from "./figures.js";

export const OURS = "kubewright";
export const GO = "controller-runtime";
export const CLIENT_NODE = "client-node";

export type Work = "status" | "children" | "churn";

const TICKS_PER_SECOND = 100;
const built = new Set<string>();

async function commandFor(contestant: string, work: Work): Promise<string[]> {
  const first = !built.has(contestant + work);
  built.add(contestant + work);
  if (contestant === CLIENT_NODE) return [process.execPath, "bench/client-node-peer.js"];
  if (contestant === GO) {
    if (first) execFileSync("go", ["build", "-o", `${SCRATCH}/go-peer`, "."], { cwd: "bench/go", stdio: "inherit" });
    return [`${SCRATCH}/go-peer`];
  }
  const folder = `${SCRATCH}/${work}`;
  if (first) {
    const project = await loadProject("bench/operator", [work]);
    mkdirSync(folder, { recursive: true });
    for (const [name, bytes] of await bundleUnit(project, { name: work, controllers: project.controllers })) {
      writeFileSync(`${folder}/${name}`, bytes);
    }
  }
  return [process.execPath, ...nodeArguments(folder)];
}

/** An operator's process. Ours is the bundle that `build` ships, started as the image starts it. Linux only. */
export class Contestant {
  readonly stamp: string;
  readonly #child: ChildProcess;
  readonly #port: number;

  private constructor(child: ChildProcess, port: number, stamp: string) {
    this.#child = child;
    this.#port = port;
    this.stamp = stamp;
  }

  static async start(name: string, work: Work, endpoint: Endpoint, leaderElection = false): Promise<Contestant> {
    const [program = "", ...args] = await commandFor(name, work);
    const { server, token, tls, namespace } = endpoint;
    const files = { token, namespace, "ca.crt": tls.ca ?? "", kubeconfig: kubeconfigFor(endpoint) };
    mkdirSync(`${SCRATCH}/account`, { recursive: true });
    for (const [file, text] of Object.entries(files)) writeFileSync(`${SCRATCH}/account/${file}`, text);
    const [port, stamp] = [await freePort(), `run-${Date.now()}`];
    const shared = {
      BENCH_NAMESPACE: namespace,
      BENCH_STAMP: stamp,
      BENCH_PORT: `${port}`,
      BENCH_CHILDREN: work === "children" ? "yes" : "",
    };
    const asPod = {
      KUBERNETES_SERVICE_HOST: "127.0.0.1",
      KUBERNETES_SERVICE_PORT: new URL(server).port,
      KUBEWRIGHT_SERVICE_ACCOUNT_DIR: `${SCRATCH}/account`,
      KUBEWRIGHT_NAMESPACES: namespace,
      KUBEWRIGHT_HOST: "127.0.0.1",
      KUBEWRIGHT_PORT: `${port}`,
      KUBEWRIGHT_LEADER_ELECT: `${leaderElection}`,
    };
    const env = { ...shared, ...(name === OURS ? asPod : { KUBECONFIG: `${SCRATCH}/account/kubeconfig` }) };
    const child = spawn(program, args, { env, stdio: "ignore" });
    const kill = (): void => void child.kill("SIGKILL");
    process.on("exit", kill);
    child.on("exit", () => process.off("exit", kill));
    return new Contestant(child, port, stamp);
  }

  /** Of the whole process, all threads, since it started. */
  usage(): { "CPU s": number; "peak RSS MB": number } {
    const read = (file: string): string => readFileSync(`/proc/${this.#child.pid}/${file}`, "utf8");
    const [user, system] = read("stat").split(") ")[1]?.split(" ").slice(11, 13) ?? [];
    return {
      "CPU s": (Number(user) + Number(system)) / TICKS_PER_SECOND,
      "peak RSS MB": Number(/VmHWM:\s+(\d+)/.exec(read("status"))?.[1]) / 1024,
    };
  }

  async get(path: string): Promise<string> {
    return (await fetch(`http://127.0.0.1:${this.#port}${path}`)).text();
  }

  /** The sum of a metric's series. */
  async metric(name: string): Promise<number> {
    const lines = (await this.get("/metrics")).matchAll(new RegExp(`^${name}(?:\\{.*\\})? (.+)$`, "gm"));
    return [...lines].reduce((sum, [, value]) => sum + Number(value), 0);
  }

  async stop(): Promise<void> {
    this.#child.kill("SIGTERM");
    await once(this.#child, "exit");
  }
}
