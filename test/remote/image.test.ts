import { join } from "node:path";
import { ConfigMap, ServiceAccount } from "kubewright/kinds";
import { bundleUnit } from "../../cli/deploy/bundle/bundle.js";
import { unitsOf } from "../../cli/deploy/units.js";
import { loadProject } from "../../generator/project/project.js";
import { sharedCluster } from "../../tooling/control-plane/cluster.js";
import { podEnvironment } from "../support/cluster.js";
import { scratch } from "../support/files.js";
import { startNode } from "../support/processes.js";
import { sandboxTest } from "../support/sandbox.js";

sandboxTest("an image's program reads a kubeconfig, and writes to its cluster", async (sandbox) => {
  const { client, namespace } = sandbox;
  const root = scratch({
    "package.json": '{"type":"module"}',
    "kubewright.config.ts": `export default { name: "shop", namespaces: ["${namespace}"] }`,
    "src/controllers/mirror.ts": `import { defineController } from "kubewright";
      import { ConfigMap, ServiceAccount } from "kubewright/kinds";
      export default defineController(ServiceAccount, {
        remote: { owns: [ConfigMap] },
        filter: ({ metadata }) => metadata.name === "a",
        reconcile: async (_, ctx) => void (await (await ctx.cluster({ secret: "edge" })).apply(ConfigMap, {})),
      });`,
  });
  const project = await loadProject(root);
  const image = scratch(Object.fromEntries(await bundleUnit(project, unitsOf(project, false)[0])));
  const far = await sandbox.secondCluster({ secret: "edge" });
  await client.create(ServiceAccount, { metadata: { name: "a" } });
  const env = podEnvironment({ ...sharedCluster().endpoint, namespace });
  await startNode([join(image, "operator.mjs"), "--port", "0", "--host", "127.0.0.1"], { env }).prints(/Leading/);
  await sandbox.waitFor(() => far.get(ConfigMap, { name: "a" }));
});
