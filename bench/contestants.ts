import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { bundleUnit, nodeArguments } from "../cli/deploy/bundle/bundle.js";
import { loadProject } from "../generator/project/project.js";
import { freePort } from "../tooling/control-plane/control-plane.js";
import { type Endpoint, kubeconfigFor } from "../tooling/control-plane/endpoint.js";
import { untilNothingPending } from "../tooling/control-plane/wait.js";
import { SCRATCH } from "./figures.js";

export const OURS = "kubewright";
export const GO = "controller-runtime";
export const GO_SMALL_HEAP = "Go, GOGC=25";
export const GO_METADATA = "Go, metadata cache";
export const GO_LABELLED = "Go, cache by label";
export const CLIENT_NODE = "client-node";

/** The variables that make each variant of the Go peer. */
const GO_VARIANTS = new Map<string, NodeJS.ProcessEnv>([
  [GO, {}],
  [GO_SMALL_HEAP, { GOGC: "25" }],
  [GO_METADATA, { BENCH_CACHE: "metadata" }],
  [GO_LABELLED, { BENCH_CACHE: "labelled" }],
]);

/** The name of a controller in `bench/operator`, or the webhooks of `bench/webhooks`. */
export type Work =
  | "small"
  | "status"
  | "children"
  | "churn"
  | "crowded"
  | "lists"
  | "pages"
  | "pages-own-kind"
  | "scale-out"
  | "takeover"
  | "webhooks";

interface StartOptions {
  readonly leaderElection?: boolean;
  /** What it writes to each status. A new one makes work of every object. */
  readonly stamp?: string;
  readonly env?: NodeJS.ProcessEnv;
}

/** Those that `BENCH_ONLY` names, separated by semicolons, or else all. */
export function chosen(names: readonly string[]): string[] {
  return names.filter((name) => process.env.BENCH_ONLY?.split(";").includes(name) ?? true);
}

const TICKS_PER_SECOND = 100;
const built = new Set<string>();

async function commandFor(contestant: string, work: Work): Promise<string[]> {
  const product = GO_VARIANTS.has(contestant) ? GO : contestant + work;
  const first = !built.has(product);
  built.add(product);
  if (contestant === CLIENT_NODE) return [process.execPath, "bench/client-node-peer.js"];
  if (product === GO) {
    if (first) execFileSync("go", ["build", "-o", `${SCRATCH}/go-peer`, "."], { cwd: "bench/go", stdio: "inherit" });
    return [`${SCRATCH}/go-peer`];
  }
  const folder = `${SCRATCH}/${work}`;
  if (first) {
    const project = await loadProject(work === "webhooks" ? "bench/webhooks" : "bench/operator", [work]);
    mkdirSync(folder, { recursive: true });
    for (const [name, bytes] of await bundleUnit(project, { ...project, name: work })) {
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

  static async start(name: string, work: Work, endpoint: Endpoint, options: StartOptions = {}): Promise<Contestant> {
    const { leaderElection = false, stamp = `run-${Date.now()}` } = options;
    const [program = "", ...args] = await commandFor(name, work);
    const { server, token, tls, namespace } = endpoint;
    const files = { token, namespace, "ca.crt": tls.ca ?? "", kubeconfig: kubeconfigFor(endpoint) };
    mkdirSync(`${SCRATCH}/account`, { recursive: true });
    for (const [file, text] of Object.entries(files)) writeFileSync(`${SCRATCH}/account/${file}`, text);
    const port = await freePort();
    const shared = {
      BENCH_NAMESPACE: namespace,
      BENCH_STAMP: stamp,
      BENCH_PORT: `${port}`,
      BENCH_WORK: work,
      BENCH_LEADER_ELECT: `${leaderElection}`,
      ...GO_VARIANTS.get(name),
      ...options.env,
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

  /** The sum of a metric's series, or of those whose labels match. */
  async metric(name: string, labels = /^/): Promise<number> {
    const lines = (await this.get("/metrics")).matchAll(new RegExp(`^${name}(\\{.*\\}|) (.+)$`, "gm"));
    return [...lines]
      .filter(([, given = ""]) => labels.test(given))
      .reduce((sum, [, , value]) => sum + Number(value), 0);
  }

  /** Waits until this many runs have succeeded. */
  untilReconciled(count: number): Promise<void> {
    const pending = async (): Promise<string[]> => {
      const ended = this.#child.exitCode ?? this.#child.signalCode;
      if (ended !== null) throw new Error(`The operator ended with ${ended}.`);
      const done = await this.metric("controller_runtime_reconcile_total", /result="success"/).catch(() => 0);
      return done < count ? [`${done} of ${count} runs have succeeded`] : [];
    };
    return untilNothingPending("Not done", pending, { timeoutMs: 120_000, intervalMs: 500 });
  }

  signal(name: NodeJS.Signals): void {
    this.#child.kill(name);
  }

  async stop(): Promise<void> {
    this.#child.kill("SIGTERM");
    await once(this.#child, "exit");
  }
}
