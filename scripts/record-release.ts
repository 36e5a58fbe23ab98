// `npx tsx scripts/record-release.ts TARBALL VERSION`: runs a packed release on a throwaway control plane, and records the RBAC
// that it generates and what it writes. test/release/upgrade.test.ts has every later release take that over.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { readObjects } from "../tooling/manifest/files.js";
import { formatObjects, parseObjects } from "../tooling/manifest/parse.js";
import type { Kind } from "../runtime/resource/kind.js";
import { ConfigMap, Deployment, Job, Lease, Namespace, Service } from "../runtime/resource/kinds.generated.js";
import type { StoredObject } from "../runtime/resource/metadata.js";
import { startTestCluster } from "../tooling/control-plane/cluster.js";
import { kubeconfigFor } from "../tooling/control-plane/endpoint.js";
import { PodSimulator } from "../tooling/control-plane/pod-simulator.js";
import { untilNothingPending } from "../tooling/control-plane/wait.js";

const [tarball, version] = process.argv.slice(2);
if (!tarball || !version) throw new Error("Usage: record-release.ts TARBALL VERSION");
const fixture = `test/fixtures/upgrade/${version}.yaml`;
if (fs.existsSync(fixture)) throw new Error(`${fixture} exists, and a release is recorded only once.`);

const OPERATOR_NAMESPACE = "webapp-system";
const CLI = "node_modules/kubewright/dist/generator/cli/main.js";
const WebApp = {
  apiVersion: "example.kubewright.dev/v1",
  kind: "WebApp",
  plural: "webapps",
  scope: "Namespaced",
} as Kind;
/** An owner comes before its children. */
const KINDS: readonly Kind[] = [ConfigMap, WebApp, Deployment, Service, Job, Lease];

const cwd = fs.mkdtempSync(join(tmpdir(), "kubewright-release-"));
process.on("exit", () => fs.rmSync(cwd, { recursive: true }));
fs.cpSync(`test/fixtures/releases/${version}`, cwd, { recursive: true });
fs.copyFileSync("test/fixtures/upgrade/reloads.ts", join(cwd, "src/controllers/reloads.ts"));
execFileSync("npm", ["install", "--omit=dev", resolve(tarball)], { cwd, stdio: "inherit", windowsHide: true });
const kubewright = (argument: string): string =>
  execFileSync(process.execPath, [CLI, argument], { cwd, encoding: "utf8", windowsHide: true });
if (kubewright("--version").trim() !== version) throw new Error(`${tarball} is not kubewright ${version}.`);
const rbac = parseObjects(kubewright("manifests"), "manifests").filter(({ kind }) =>
  /Role|Account|Namespace/.test(String(kind)),
);

const cluster = await startTestCluster({ crds: [join(cwd, "crds")] });
const { client } = cluster;
const stopping = new AbortController();
new PodSimulator(client, cluster.handle, "ready", () => true, stopping.signal);

async function objectsNow(): Promise<StoredObject[]> {
  const lists = await Promise.all(
    KINDS.flatMap((kind) => ["default", OPERATOR_NAMESPACE].map((namespace) => client.list(kind, { namespace }))),
  );
  return lists.flatMap(({ items }) => items).filter(({ metadata }) => !metadata.name.match(/^kube(rnetes|-root)/));
}

async function pending(): Promise<string[]> {
  const objects = await objectsNow();
  const app = JSON.stringify(objects.find(({ kind }) => kind === WebApp.kind));
  const isJobGoing = objects.some(({ metadata }) => metadata.name === "import" && metadata.deletionTimestamp);
  return [...(app.includes('"status":"True"') ? [] : [`the WebApp is ${app}`]), ...(isJobGoing ? [] : ["the Job"])];
}

try {
  await client.create(Namespace, {
    metadata: { name: OPERATOR_NAMESPACE },
  });
  const given = await Promise.all(
    [join(cwd, "samples/webapp.yaml"), "test/fixtures/upgrade/objects.yaml"].map((it) => readObjects(it)),
  );
  for (const object of given.flat()) {
    await client.create(KINDS.find(({ kind }) => kind === object.kind) as Kind, object);
  }
  fs.writeFileSync(
    join(cwd, "kubeconfig"),
    kubeconfigFor({ ...cluster.handle.endpoint, namespace: OPERATOR_NAMESPACE }),
  );
  const flags = ["--kubeconfig", "kubeconfig", "--leader-elect", "true"];
  const operator = spawn(process.execPath, [CLI, "run", ...flags], { cwd, stdio: "inherit", windowsHide: true });
  // It dies as in a crash: its Leases are held, and its Job is half replaced.
  await untilNothingPending("The release has not done its work", pending, { timeoutMs: 60_000 }).finally(() =>
    operator.kill("SIGKILL"),
  );
  await once(operator, "exit");
  const written = (await objectsNow()).filter(({ metadata }) => !metadata.deletionTimestamp);
  const text = formatObjects([...rbac, ...written]).replaceAll(/(holderIdentity: )\S+/g, "$1old-pod");
  fs.writeFileSync(fixture, text);
} finally {
  stopping.abort();
  await cluster.stop();
}
