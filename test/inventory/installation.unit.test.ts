import { expect, test } from "vitest";
import { loadProject } from "../../generator/project/project.js";
import { readObjects } from "../../tooling/manifest/files.js";
import { kubewright, scratch } from "../support/files.js";
import { helm, writeChart } from "../support/helm.js";
import { lacks } from "../support/images.js";

const FINALIZER = "children.kubewright.dev/bundles";
const project = () =>
  scratch({
    "package.json": '{"type":"module","version":"1.0.0"}',
    "kubewright.config.ts": 'export default { name: "shop" }',
    "src/controllers/bundles.ts": `import { defineController } from "kubewright"; import { ConfigMap } from "kubewright/kinds";
      export default defineController(ConfigMap, { name: "bundles", dynamicKinds: { groups: "*", only: "serviceAccount" }, reconcile() {} });`,
  });

async function expectRights(yaml) {
  const objects = await readObjects(`${scratch({ "all.yaml": yaml })}/all.yaml`);
  const rulesOf = (kind) => objects.filter((it) => it.kind === kind).flatMap(({ rules }) => rules);
  const rule = (group, resource, verbs) => ({ apiGroups: [group], resources: [resource], verbs });
  expect(rulesOf("ClusterRole")).toEqual(
    expect.arrayContaining([
      rule("*", "*", ["get", "list", "watch"]),
      rule("", "serviceaccounts", ["impersonate"]),
      rule("apps", "controllerrevisions", ["get", "create", "patch", "delete"]),
    ]),
  );
  expect(rulesOf("Role")).toContainEqual(rule("", "configmaps", ["get", "list", "create", "update", "delete"]));
}

test("the manifests give a controller of bundles its rights", async () => {
  await expectRights((await kubewright(project(), ["manifests"])).stdout);
});

test.skipIf(lacks("helm"))("so does the chart, whose uninstall waits for the finalizer of its children", async () => {
  const { stdout, stderr } = await helm(["template", "shop", await writeChart(await loadProject(project()))]);
  expect(stderr).toBe("");
  await expectRights(stdout);
  expect(stdout).toContain(FINALIZER);
});
