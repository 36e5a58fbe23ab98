import fs from "node:fs";
import { join } from "node:path";
import { ClusterRoleBinding, ConfigMap, Lease, Namespace, Secret } from "kubewright/kinds";
import { expect, onTestFinished, test } from "vitest";
import { generate } from "../../generator/project/generate.js";
import { microTimestamp } from "../../runtime/core/clock.js";
import { sharedCluster } from "../../tooling/control-plane/cluster.js";
import { freshNamespace, kubectl } from "../support/cluster.js";
import { quiet } from "../support/compile.js";
import { CLI, exec, kubewright, scratch, writeFiles } from "../support/files.js";
import { startNode } from "../support/processes.js";
import { admissionOf, webhookProject } from "../support/webhook-project.js";

const controller = (body, lists = "") => `import { defineController } from "kubewright";
import { ConfigMap, Secret } from "kubewright/kinds";
import { WebApp } from "../generated/example.kubewright.dev/v1/index.js";
export default defineController(WebApp, { ${lists} async reconcile(app, ctx) { ${body} } });`;

function startDev(cwd, ...flags) {
  const temporary = fs.mkdtempSync("/tmp/kw-");
  const dev = startNode([CLI, "dev", ...flags], { cwd, env: { TMPDIR: temporary }, detached: true });
  /** Ctrl-C signals the whole process group. Gives the exit code, and the files and processes that are left. */
  const interrupt = async () => {
    process.kill(-dev.child.pid, "SIGINT");
    const code = await dev.exited;
    const left = [
      ...fs.readdirSync(temporary),
      (await exec("pgrep", ["-g", `${dev.child.pid}`, "-r", "RSD"])).stdout,
      (await exec("pgrep", ["-f", temporary])).stdout,
    ];
    fs.rmSync(temporary, { recursive: true });
    return [code, left.join("")];
  };
  const after = async (files, pattern) => {
    dev.output = "";
    writeFiles(cwd, files);
    await dev.prints(pattern);
  };
  return Object.assign(dev, { interrupt, after });
}

test("edit, error, CRD change and Ctrl-C", async () => {
  const crd = fs.readFileSync("crds/webapp.yaml", "utf8");
  const root = scratch({ "crds/webapp.yaml": crd });
  await generate({ root, inputs: [join(root, "crds")], reporter: quiet });
  const dev = startDev(root);
  await dev.prints(/Running webapp/);
  const [, kubeconfig] = /Kubeconfig: (.*)/.exec(dev.output);
  const [, suggestion] = /Try: (.*)/.exec(dev.output);
  expect(await exec("sh", ["-c", suggestion], { cwd: root, env: { KUBECACHEDIR: join(root, "cache") } })).toMatchObject(
    { code: 0 },
  );
  await dev.prints(/WebApp default\/sample \| created \| status \| done \(\d+ ms\)/);

  const save = (...parts) => ({ "src/controllers/webapp.ts": controller(...parts) });
  await dev.after(
    save("await ctx.apply(ConfigMap, {});", "owns: [ConfigMap],"),
    /sample \| started \| apply ConfigMap sample \| done/,
  );
  await dev.after(save("const = ;"), /webapp.ts:4:\d+[^]*The last good version is still running/);
  await kubectl(["delete", "configmap", "sample"], {}, kubeconfig);
  await dev.prints(/sample \| ConfigMap sample deleted \| apply ConfigMap sample/);
  await dev.after(save("await ctx.client.get(Secret, app.metadata);"), /FAILED: secrets "sample" is forbidden/);
  const bundle = `await ctx.applyAll([{ apiVersion: "v1", kind: "Namespace", metadata: { name: "far" } },
    new ConfigMap({ metadata: { name: "there", namespace: "far" } })], { asOperator: true });`;
  await dev.after(save(bundle, 'dynamicKinds: { groups: [""] },'), /apply ConfigMap (far\/)?there.*\| done/);
  const mirror =
    'await (await ctx.cluster({ secret: "second-cluster" })).apply(ConfigMap, { metadata: { name: "afar" } });';
  await dev.after(save(mirror, "remote: { owns: [ConfigMap] },"), /a second control plane[^]*afar.*\| done/);
  await dev.after(save('ctx.log.info("colour is " + app.spec.colour);'), /do not compile:\n.*'colour' does not exist/);

  await dev.after({ "crds/webapp.yaml": "a: b: c" }, /webapp.yaml:1: not valid YAML/);
  const withColour = crd.replace(/^( +)image:/m, "$1colour: { type: string, default: red }\n$&");
  await dev.after({ "crds/webapp.yaml": withColour }, /Regenerated the types[^]*colour is red/);
  expect(dev.output).not.toContain("Breaking change");
  await dev.after({ "crds/webapp.yaml": crd }, /Breaking change in webapps\S+ v1 spec.colour: The field was removed/);
  expect(await dev.interrupt()).toEqual([0, ""]);
});

test("a real cluster needs an explicit context, and is left as it was", async () => {
  const { client, namespace } = await freshNamespace();
  const root = scratch({
    "kubewright.config.ts": `export default { name: "real", namespaces: ["${namespace}"] }`,
    "src/controllers/a.ts": `import { defineController } from "kubewright"; import { Node, Secret } from "kubewright/kinds";
      export default defineController(Secret, { reads: [Node], reconcile() {} });`,
  });
  const { kubeconfig } = sharedCluster();
  expect((await kubewright(root, ["dev", "--kubeconfig", kubeconfig])).stderr).toContain(
    "only with an explicit --context",
  );
  const ours = async (kind) =>
    (await client.list(kind)).items.filter(
      ({ metadata }) => metadata.name.startsWith("kubewright-dev-") && !metadata.deletionTimestamp,
    ).length;
  const dev = startDev(root, "--kubeconfig", kubeconfig, "--context", "kubewright");
  await dev.prints(/Running secret/);
  expect([await ours(Namespace), await ours(ClusterRoleBinding)]).toEqual([1, 1]);
  const spec = { holderIdentity: "the-pod", leaseDurationSeconds: 600, renewTime: microTimestamp(Date.now()) };
  const lease = await client.create(Lease, { metadata: { name: "kubewright-secret" }, spec });
  onTestFinished(() => client.delete(Lease, lease.metadata));
  await dev.prints(/the-pod leads/);
  expect([await dev.interrupt(), await ours(Namespace), await ours(ClusterRoleBinding)]).toEqual([[0, ""], 0, 0]);
});

/** A controller of Secrets named `*.thing`, each of which has a file in the project. */
const withFiles = (more = "") => `import fs from "node:fs";
import { defineController, defineExternal } from "kubewright";
import { ConfigMap, Secret } from "kubewright/kinds";
const File = defineExternal({
  name: "file", foundBy: "key", key: (name: string) => name,
  find: ({ key }) => (fs.existsSync(key) ? { state: {} } : undefined),
  create: (_, { key }) => fs.writeFileSync(key, "", { flag: "wx" }),
  delete: ({ key }) => fs.rmSync(key),
});
export default defineController(Secret, {
  externals: [File], filter: ({ metadata }) => metadata.name.endsWith(".thing"), ${more}
  async reconcile({ metadata: { name } }, ctx) { await ctx.ensure(File, name, name === "kept.thing" ? { onDelete: "keep" } : {}); },
});`;
const thingsIn = (root) => fs.readdirSync(root).filter((name) => name.endsWith(".thing"));

test("Try comes once both clusters are up, and Ctrl-C deletes the outside things that are not kept", async () => {
  const root = scratch({
    "kubewright.config.ts": 'export default { name: "files" }',
    "src/controllers/a.ts": withFiles("remote: { owns: [ConfigMap] },"),
  });
  const dev = startDev(root);
  await dev.prints(/Running secret/);
  expect.soft(dev.output).toMatch(/a second control plane[^]*Try: /);
  const [, kubeconfig] = /Kubeconfig: (.*)/.exec(dev.output);
  for (const name of ["a.thing", "kept.thing"]) await kubectl(["create", "secret", "generic", name], {}, kubeconfig);
  await expect.poll(() => thingsIn(root)).toHaveLength(2);
  expect(await dev.interrupt()).toEqual([0, ""]);
  expect(thingsIn(root)).toEqual(["kept.thing"]);
});

test("in a real cluster Ctrl-C deletes no resource, and the next dev has its outside things", async () => {
  const { client, namespace } = await freshNamespace();
  const root = scratch({
    "kubewright.config.ts": `export default { name: "${namespace}", namespaces: ["${namespace}"] }`,
    "src/controllers/a.ts": withFiles(),
  });
  const start = () => startDev(root, "--kubeconfig", sharedCluster().kubeconfig, "--context", "kubewright");
  const { metadata } = await client.create(Secret, { metadata: { name: "a.thing" } });
  const first = start();
  await first.prints(/create file a.thing.*done/);
  await first.interrupt();
  expect(thingsIn(root)).toEqual(["a.thing"]);
  const records = await client.list(ConfigMap, {
    namespace: `${namespace}-system`,
    labelSelector: "kubewright.dev/record",
  });
  expect(records.items).toHaveLength(1);
  const second = start();
  await client.delete(Secret, metadata);
  await expect.poll(() => thingsIn(root)).toEqual([]);
  await second.interrupt();
});

test("webhooks are served with no set-up, and reloaded on save", async () => {
  const root = await webhookProject();
  const dev = startDev(root);
  await dev.prints(/Running webapp, webhooks/);
  const [, kubeconfig] = /Kubeconfig: (.*)/.exec(dev.output);
  const spec = { image: "app", configName: "settings", instances: 7 };
  const input = JSON.stringify({
    apiVersion: "example.kubewright.dev/v2",
    kind: "WebApp",
    metadata: { name: "a" },
    spec,
  });
  const apply = () =>
    kubectl(["apply", "-f", "-", "-o", "jsonpath={.metadata.labels.tier} {.spec.instances}"], { input }, kubeconfig);
  expect((await apply()).stderr).toContain("spec.replicas: Use at most 5.");
  await dev.after({ "src/webhooks/admission.ts": admissionOf(10) }, /Running webapp, webhooks/);
  expect(await apply()).toMatchObject({ stdout: "web 7", stderr: "Warning: There is no such ConfigMap yet.\n" });
  await dev.prints(/WebApp default\/a \| created/);
  expect(await dev.interrupt()).toEqual([0, ""]);
});
