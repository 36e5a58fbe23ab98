import { ConfigMap, Secret, ServiceAccount } from "kubewright/kinds";
import { expect } from "vitest";
import { loadProject } from "../../generator/project/project.js";
import { sharedCluster } from "../../tooling/control-plane/cluster.js";
import { kubeconfigFor } from "../../tooling/control-plane/endpoint.js";
import { kubewright, scratch } from "../support/files.js";
import { relayTo } from "../support/cluster.js";
import { sandboxTest } from "../support/sandbox.js";

const source = (names) => `import { defineController } from "kubewright";
  import { ConfigMap, ServiceAccount } from "kubewright/kinds";
  export default defineController(ServiceAccount, {
    name: "mirror",
    remote: { owns: [ConfigMap] },
    filter: ({ metadata }) => metadata.name === "a",
    async reconcile(_, ctx) {
      const far = await ctx.cluster({ secret: "edge" });
      for (const name of ${JSON.stringify(names)}) await far.apply(ConfigMap, { metadata: { name }, data: { all: "${names}" } });
      if (ctx.dryRun) await far.client.request({ method: "DELETE", path: \`/api/v1/namespaces/\${far.client.namespace}/configmaps/x\` });
      await ctx.prune();
    },
  });`;

sandboxTest("preview and explain show the second cluster, and write nothing there", async (sandbox) => {
  const { client, namespace, recordsNamespace } = sandbox;
  const projectWith = (names) =>
    scratch({
      "package.json": '{"type":"module"}',
      "kubewright.config.ts": `export default { name: "shop", deployment: { namespace: "${recordsNamespace}" }, namespaces: ["${namespace}"] }`,
      "src/controllers/mirror.ts": source(names),
    });
  const far = await sandbox.secondCluster({ secret: "edge" });
  await sandbox.run((await loadProject(projectWith(["x", "y"]))).controllers[0].controller);
  await client.create(ServiceAccount, { metadata: { name: "a" } });
  await sandbox.settle();
  const remoteWrites = sandbox.writes.filter(({ remote }) => remote);
  expect(remoteWrites.map(({ verb, name }) => `${verb} ${name}`)).toEqual(["apply x", "apply y"]);
  await sandbox.retire(sandbox.operators[0]);

  const root = projectWith(["x", "z"]);
  const flags = ["--kubeconfig", sharedCluster().kubeconfig, "--context", "kubewright", "--namespace", namespace];
  const both = () =>
    Promise.all(
      [["preview"], ["explain", "mirror/a"]].map(async (it) => (await kubewright(root, [...it, ...flags])).stdout),
    );
  const stored = async () => [
    (await far.list(ConfigMap, { namespace })).items.filter(({ metadata }) => metadata.name.length === 1),
    (await client.list(Secret, { namespace: recordsNamespace })).items,
  ];
  const before = await stored();
  const [preview, explanation] = await both();
  const where = `in the cluster of ${namespace}/edge`;
  for (const change of [
    `create ConfigMap ${namespace}/z`,
    `change ConfigMap ${namespace}/x`,
    `DELETE ConfigMap ${namespace}/y`,
  ]) {
    expect(preview).toContain(`${change} ${where}`);
  }
  expect(explanation).toContain(`ConfigMap y ${where}\n`);
  expect(await stored()).toEqual(before);

  const { endpoint } = sharedCluster();
  const relay = Object.assign(await relayTo(endpoint.server), { refusing: true });
  const value = kubeconfigFor({ ...endpoint, server: relay.server });
  await client.apply(Secret, { metadata: { name: "edge" }, stringData: { value } });
  const [waiting, unread] = await both();
  expect(waiting).toMatch(/Would wait:\n.*the cluster of Secret \S+ cannot be reached/);
  expect(unread).toContain(`ConfigMap y ${where}: not read, as the cluster cannot be reached`);
});
