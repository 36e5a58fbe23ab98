import { startTestCluster, withSandbox } from "kubewright/testing";
import { expect, test } from "vitest";
import { loadProject } from "../../generator/project/project.js";
import { readObjects } from "../../tooling/manifest/files.js";
import { namespaceNamed } from "../support/bundles.js";
import { scratch } from "../support/files.js";
import { helm, writeChart } from "../support/helm.js";
import { lacks } from "../support/images.js";
import { liveAndGo } from "../support/real-bundles.js";

const GRANTS_ROLES = {
  apiGroups: ["rbac.authorization.k8s.io"],
  resources: ["roles", "clusterroles"],
  verbs: ["bind", "escalate"],
  clusterWide: true,
};

// The shared cluster has the chart's CRDs already.
test.skipIf(lacks("helm"))("our own chart's output is applied, rests and is cleaned up", async () => {
  const chart = await writeChart(await loadProject("examples/database"));
  const args = ["template", "database", chart, "--namespace", "database-system", "--no-hooks"];
  const { code, stdout, stderr } = await helm([...args, "--kube-version", "1.34.0"]);
  expect(code, stderr).toBe(0);
  const objects = await readObjects(`${scratch({ "chart.yaml": stdout })}/chart.yaml`);
  expect(objects.map(({ kind }) => kind)).toEqual(
    expect.arrayContaining(["CustomResourceDefinition", "Deployment", "ValidatingWebhookConfiguration"]),
  );
  const cluster = await startTestCluster({ crds: ["test/fixtures/kinds/crds.yaml"] });
  try {
    const live = (sandbox) => liveAndGo(sandbox, [...objects, namespaceNamed("database-system")], [GRANTS_ROLES]);
    expect(await withSandbox(live, { cluster, timeoutMs: 60_000 })).toMatchObject({ status: "True" });
  } finally {
    await cluster.stop();
  }
});
