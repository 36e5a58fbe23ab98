// `npm start`: generates the WebApp example, runs it on a throwaway control plane, and shows a WebApp becoming ready.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { resolve } from "node:path";
import { readObjects } from "../tooling/manifest/files.js";
import { formatObjects } from "../tooling/manifest/parse.js";
import type { Kind } from "../runtime/resource/kind.js";
import { ConfigMap } from "../runtime/resource/kinds.generated.js";
import { startTestCluster } from "../tooling/control-plane/cluster.js";
import { PodSimulator } from "../tooling/control-plane/pod-simulator.js";
import { untilNothingPending } from "../tooling/control-plane/wait.js";

const cli = resolve("dist/generator/cli/main.js");
const example = "examples/webapp";
const WebApp = {
  apiVersion: "example.kubewright.dev/v1",
  kind: "WebApp",
  plural: "webapps",
  scope: "Namespaced",
} as Kind;

console.log(`$ kubewright generate crds/webapp.yaml --out ${example}`);
execFileSync(process.execPath, [cli, "generate", "crds/webapp.yaml", "--out", example], {
  stdio: "inherit",
  windowsHide: true,
});

console.log("\nStarting etcd, kube-apiserver and kube-controller-manager on loopback...");
const cluster = await startTestCluster({ crds: ["crds/webapp.yaml"] });
const stopping = new AbortController();
new PodSimulator(cluster.client, cluster.handle, "ready", () => true, stopping.signal);

console.log("\n$ kubewright run");
const operator = spawn(process.execPath, [cli, "run", "--kubeconfig", cluster.kubeconfig, "--log-format", "text"], {
  windowsHide: true,
  cwd: example,
  stdio: "inherit",
});
const exited = once(operator, "exit");
try {
  const [config = {}, app = {}] = await readObjects(`${example}/samples/webapp.yaml`);
  await cluster.client.create(ConfigMap, config);
  const { metadata } = await cluster.client.create(WebApp, app);
  let status: { conditions?: { status: string }[] } | undefined;
  const notReady = async (): Promise<string[]> => {
    status = ((await cluster.client.get(WebApp, metadata)) as { status?: typeof status }).status;
    // Without a controller manager no pod is made, and the status says so.
    const arrived = cluster.handle.hasControllers ? status?.conditions?.[0]?.status === "True" : status !== undefined;
    return arrived ? [] : [`its status is ${JSON.stringify(status)}`];
  };
  await untilNothingPending("The WebApp is not ready", notReady, { timeoutMs: 60_000, intervalMs: 100 });
  console.log(`\nThe operator gave WebApp ${metadata.name} this status:\n\n${formatObjects([{ status }])}`);
} finally {
  operator.kill("SIGTERM");
  await exited;
  stopping.abort();
  await cluster.stop();
}
