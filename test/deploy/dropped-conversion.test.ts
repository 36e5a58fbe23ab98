// A replica writes the CA bundle into a CRD, and that must not keep a later release from removing the conversion.
import fs from "node:fs";
import { join } from "node:path";
import { CustomResourceDefinition } from "kubewright/kinds";
import { startTestCluster } from "kubewright/testing";
import { afterAll, beforeAll, expect, test } from "vitest";
import { manifestsOf } from "../../cli/deploy/manifests/manifests.js";
import { loadProject } from "../../generator/project/project.js";
import { formatObjects } from "../../tooling/manifest/parse.js";
import { kubectl } from "../support/cluster.js";
import { quiet } from "../support/compile.js";
import { writeFiles } from "../support/files.js";
import { twoVersionCrd, webhookProject } from "../support/webhook-project.js";
import { startReplica } from "../support/webhook-replicas.js";

let cluster;
beforeAll(async () => {
  cluster = await startTestCluster();
});
afterAll(() => cluster.stop());

async function projectOf(version, isConverted) {
  const root = await webhookProject();
  const crd = twoVersionCrd();
  writeFiles(root, { "package.json": JSON.stringify({ name: "shop", version, type: "module" }) });
  if (!isConverted) {
    fs.rmSync(join(root, "src/webhooks/conversion.ts"));
    const spec = { ...crd.spec, versions: crd.spec.versions.slice(0, 1) };
    writeFiles(root, { "crds/webapp.json": JSON.stringify({ ...crd, spec }) });
  }
  return loadProject(root);
}

test("a release drops a conversion in one server-side apply, and a later one adds it again", async () => {
  const { client, controlPlane, kubeconfig } = cluster;
  const crd = () => client.get(CustomResourceDefinition, twoVersionCrd().metadata);
  const apply = async (project) => {
    const input = formatObjects([...(await manifestsOf(project, {}, quiet)).values()].flat());
    expect(await kubectl(["apply", "--server-side", "-f", "-"], { input }, kubeconfig)).toMatchObject({
      code: 0,
      stderr: "",
    });
  };
  const hasBundle = () =>
    expect.poll(async () => (await crd()).spec.conversion.webhook.clientConfig.caBundle).toBeTruthy();

  const converted = await projectOf("1.0.0", true);
  await apply(converted);
  const account = { name: "shop-webhooks", namespace: "shop-system" };
  const options = { webhooks: converted.allWebhooks, webhookServer: { name: "shop", port: 0 } };
  await startReplica(client, controlPlane.endpoint, account, options);
  await hasBundle();
  await expect.poll(async () => JSON.stringify((await crd()).metadata.managedFields)).not.toContain("caBundle");

  await apply(await projectOf("2.0.0", false));
  expect((await crd()).spec.conversion).toEqual({ strategy: "None" });

  await apply(await projectOf("3.0.0", true));
  await hasBundle();
});
