import { expect, test } from "vitest";
import { bundleUnit } from "../../cli/deploy/bundle/bundle.js";
import { unitsOf } from "../../cli/deploy/units.js";
import { loadProject } from "../../generator/project/project.js";
import { scratch } from "../support/files.js";

const REMOTE = ["controller/remote", "js-yaml", "@exodus/bytes"];

const controller = (name, options, body = "") => `import { defineController } from "kubewright";
  import { updateWorkload } from "kubewright/workloads";
  import { ClusterRole, Deployment, Pod } from "kubewright/kinds";
  export default defineController(Pod, { name: "${name}", ${options} reconcile() { ${body} } });`;

test("an image holds the code for inventories, second clusters and workloads only if it can reach that", async () => {
  const root = scratch({
    "package.json": '{"type":"module"}',
    "kubewright.config.ts": 'export default { name: "shop" }',
    "src/controllers/bundles.ts": controller("bundles", 'dynamicKinds: { groups: "*" },'),
    "src/controllers/direct.ts": controller("direct", "", "console.log(updateWorkload);"),
    "src/controllers/fleet.ts": controller("fleet", "remote: { owns: [Deployment] },"),
    "src/controllers/plain.ts": controller("plain", ""),
    "src/controllers/roles.ts": controller("roles", "owns: [ClusterRole],"),
    "src/controllers/rollouts.ts": controller("rollouts", "workloads: [Deployment],"),
  });
  const project = await loadProject(root);
  const held = {};
  for (const unit of [...unitsOf(project, false), ...unitsOf(project, true)]) {
    const { sources } = JSON.parse((await bundleUnit(project, unit)).get("operator-main.mjs.map"));
    const has = (path) =>
      sources.some((source) => [`/runtime/${path}`, `node_modules/${path}/`].some((it) => source.includes(it)));
    held[unit.name] = ["controller/inventory", "workloads/supervise", "workloads/update", ...REMOTE].filter(has);
  }
  expect(held).toEqual({
    bundles: ["controller/inventory"],
    direct: ["workloads/update"],
    fleet: ["controller/inventory", ...REMOTE],
    plain: [],
    roles: ["controller/inventory"],
    rollouts: ["workloads/supervise", "workloads/update"],
    shop: ["controller/inventory", "workloads/supervise", "workloads/update", ...REMOTE],
  });
});

test("an image of webhooks holds no code for running controllers", async () => {
  const root = scratch({
    "package.json": '{"type":"module"}',
    "kubewright.config.ts": 'export default { name: "shop" }',
    "src/controllers/plain.ts": controller("plain", ""),
    "src/webhooks/pod.ts": `import { defineAdmission } from "kubewright/webhooks";
      import { Pod } from "kubewright/kinds";
      export default defineAdmission(Pod, { failurePolicy: "Ignore", validate() {} });`,
  });
  const project = await loadProject(root);
  const running = ["controller/controller-runner", "controller/children/", "operator/leadership"];
  const held = {};
  for (const unit of unitsOf(project, false)) {
    const { sources } = JSON.parse((await bundleUnit(project, unit)).get("operator-main.mjs.map"));
    held[unit.name] = running.filter((path) => sources.some((source) => source.includes(`/runtime/${path}`)));
  }
  expect(held).toEqual({ plain: running, webhooks: [] });
});
