import { join } from "node:path";
import { Pod } from "kubewright/kinds";
import { vi } from "vitest";
import { bundleUnit } from "../../cli/deploy/bundle/bundle.js";
import { chartOf } from "../../cli/deploy/helm/chart.js";
import { unitsOf } from "../../cli/deploy/units.js";
import { getOrCreate } from "../../runtime/core/collections.js";
import { requestToken } from "../../tooling/control-plane/service-account.js";
import { podEnvironment } from "./cluster.js";
import { quiet } from "./compile.js";
import { exec, scratch, writeFiles } from "./files.js";

/** The programs for Helm 4 and Helm 3. */
export const HELMS = ["helm", "helm3"];

export async function writeChart(project, folder = scratch(), options = {}) {
  writeFiles(folder, Object.fromEntries(await chartOf(project, options, quiet)));
  return folder;
}

/** Values go in as standard input. Helm's own folders are the test's. */
export function helm(args, values = undefined, program = "helm") {
  const home = scratch();
  const env = { HELM_CACHE_HOME: home, HELM_CONFIG_HOME: home, HELM_DATA_HOME: home, KUBECACHEDIR: join(home, "kube") };
  return exec(program, values ? [...args, "--values", "-"] : args, { env, input: JSON.stringify(values) });
}

const hookBundles = new Map();

/** The hook's plan is in its variables, so one bundle serves all releases of a project. */
function hookBundleOf(project) {
  const bundle = async () => scratch(Object.fromEntries(await bundleUnit(project, unitsOf(project)[0])));
  return getOrCreate(hookBundles, project.root, bundle);
}

/** Runs the pod of the chart's `pre-delete` hook as a kubelet would, once it is there. Gives its exit code and output. */
export async function runHookPod({ client, controlPlane }, project, namespace) {
  const selection = { namespace, labelSelector: "app.kubernetes.io/name=pre-delete" };
  const pending = async () => (await client.list(Pod, selection)).items.find((it) => it.status.phase === "Pending");
  const [{ metadata, spec }, folder] = await Promise.all([
    vi.waitUntil(pending, { timeout: 60_000, interval: 100 }),
    hookBundleOf(project),
  ]);
  const token = await requestToken(client, { name: spec.serviceAccountName, namespace });
  const variables = Object.fromEntries(spec.containers[0].env.map(({ name, value = "" }) => [name, value]));
  const env = { ...podEnvironment({ ...controlPlane.endpoint, token, namespace }), ...variables };
  const result = await exec(process.execPath, [join(folder, "operator.mjs")], { env });
  const status = { phase: result.code === 0 ? "Succeeded" : "Failed" };
  await client.patch(Pod, metadata, { type: "merge", subresource: "status", body: { status } });
  return result;
}
