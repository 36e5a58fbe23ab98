import { startOperator } from "kubewright";
import {
  ClusterRole,
  ConfigMap,
  CustomResourceDefinition,
  Deployment,
  Namespace,
  ServiceAccount,
  ValidatingWebhookConfiguration,
} from "kubewright/kinds";
import { startTestCluster } from "kubewright/testing";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { manifestsOf } from "../../cli/deploy/manifests/manifests.js";
import { encodeRecord } from "../../runtime/controller/records/format.js";
import { stopControllers } from "../../runtime/operator/uninstall/stop-controllers.js";
import { formatObjects } from "../../tooling/manifest/parse.js";
import { connect, kubectl, recordingLogger } from "../support/cluster.js";
import { quiet } from "../support/compile.js";
import { kubewright } from "../support/files.js";
import { FINALIZER, jarProject } from "../support/jar-project.js";

const CONTROLLER = `finalizer: "${FINALIZER}", owns: [ConfigMap], finalize() {},
  async reconcile(jar, ctx) { await ctx.apply(ConfigMap, { data: {} }); }`;

let cluster;
beforeAll(async () => {
  cluster = await startTestCluster();
});
afterAll(() => cluster.stop());

async function installed(config) {
  const jar = jarProject({ controller: CONTROLLER, config });
  const { client } = cluster;
  const project = await jar.release("1.0.0");
  const apply = async (deployment) => {
    const manifests = await manifestsOf({ ...project, config: { ...project.config, deployment } }, {}, quiet);
    const input = formatObjects([...manifests.values()].flat());
    return kubectl(["apply", "--server-side", "-f", "-"], { input }, cluster.kubeconfig);
  };
  expect(await apply()).toMatchObject({ code: 0 });
  const ref = { name: "a", namespace: jar.namespace };
  const labelSelector = `app.kubernetes.io/part-of=${jar.name}`;
  return {
    ...jar,
    project,
    apply,
    ref,
    deployment: { name: `${jar.name}-jar`, namespace: jar.namespace },
    create: (metadata) => expect.poll(() => client.apply(jar.Jar, { metadata: { ...ref, ...metadata } })).toBeDefined(),
    uninstall: (...flags) =>
      kubewright(jar.root, ["uninstall", "--kubeconfig", cluster.kubeconfig, "--context", "kubewright", ...flags]),
    async left() {
      const kinds = [Deployment, ServiceAccount, ClusterRole, ValidatingWebhookConfiguration];
      const lists = await Promise.all(kinds.map((kind) => client.list(kind, { labelSelector })));
      const crd = await client.get(CustomResourceDefinition, { name: jar.crdName });
      return [...lists.flatMap(({ items }) => items), crd ?? []].flat().map(({ kind }) => kind);
    },
  };
}

const ALL = [
  "Deployment",
  "ServiceAccount",
  "ClusterRole",
  "ValidatingWebhookConfiguration",
  "CustomResourceDefinition",
];

test("it deletes resources only when asked, lets them be finalized, and leaves none of their children", async () => {
  const { client } = cluster;
  const it = await installed();
  await it.create();
  const operator = await startOperator({
    controllers: [it.project.controllers[0].controller],
    client: connect({ ...cluster.controlPlane.endpoint, namespace: it.namespace }),
    logger: recordingLogger(),
  });
  onTestFinished(() => operator.stop());
  await expect.poll(() => client.get(ConfigMap, it.ref)).toBeDefined();
  const labels = { "app.kubernetes.io/part-of": it.name };
  await client.create(ServiceAccount, { metadata: { name: "theirs", namespace: it.namespace, labels } });

  expect(await it.uninstall()).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/--delete-resources[^]*Jar .*\/a/),
  });
  expect(await it.uninstall("--keep-crds")).toMatchObject({ code: 1, stderr: expect.stringContaining(FINALIZER) });
  expect((await it.uninstall("--delete-resources", "--dry-run")).stdout).toMatch(
    /Would delete Jar[^]*Would delete Deployment/,
  );
  expect((await client.get(it.Jar, it.ref)).metadata.deletionTimestamp).toBeUndefined();
  expect((await client.get(Deployment, it.deployment)).spec.replicas).toBe(2);

  expect(await it.uninstall("--delete-resources")).toMatchObject({ code: 0, stderr: "" });
  expect(await it.left()).toEqual(["ServiceAccount"]);
  expect(await client.get(ConfigMap, it.ref)).toBeUndefined();
  expect((await client.get(Namespace, { name: it.namespace })).status.phase).toBe("Active");
  expect((await it.uninstall()).stdout).toContain("Nothing of");
});

test("with no operator running, it gives up and leaves all that a finalizer needs", async () => {
  const it = await installed();
  await it.create({ finalizers: [FINALIZER] });
  expect((await it.uninstall("--delete-resources", "--timeout", "0")).stderr).toMatch(/time is up[^]*Jar .*\/a/);
  expect(await it.left()).toEqual(ALL);
});

test("--keep-crds leaves the resources and the CRDs' guard, once no recorded work is owed", async () => {
  const it = await installed();
  await it.create();
  const gone = { name: "gone", namespace: "default", uid: "1" };
  const record = encodeRecord({ name: "jar", kind: it.Jar }, gone, {
    finalize: { owed: "now", state: { object: {} } },
  });
  const { metadata } = await cluster.client.create(ConfigMap, {
    ...record,
    metadata: { ...record.metadata, namespace: it.namespace },
  });
  expect((await it.uninstall("--keep-crds")).stderr).toMatch(/recorded work[^]*Jar default\/gone/);
  await cluster.client.delete(ConfigMap, metadata);
  expect(await it.uninstall("--keep-crds")).toMatchObject({ code: 0 });
  expect(await it.left()).toEqual(["ValidatingWebhookConfiguration", "CustomResourceDefinition"]);
  expect(await cluster.client.get(it.Jar, it.ref)).toBeDefined();
});

test("it deletes nothing if a resource is not this operator's, or the installation is not these manifests'", async () => {
  const it = await installed({ labelSelector: "team=a" });
  await it.create({ labels: { team: "a" } });
  await it.create({ name: "b" });
  expect((await it.uninstall("--delete-resources")).stderr).toMatch(/outside this operator's[^]*\/b\n$/);
  expect((await it.uninstall("--delete-resources", "--namespace", "default")).stderr).toContain("not in its manifests");
  const annotations = { "meta.helm.sh/release-name": "one", "meta.helm.sh/release-namespace": "ops" };
  await cluster.client.patch(Deployment, it.deployment, { type: "merge", body: { metadata: { annotations } } });
  expect((await it.uninstall("--keep-crds")).stderr).toContain("helm uninstall one -n ops");
  expect(await it.left()).toEqual(ALL);
  expect(await cluster.client.get(it.Jar, it.ref)).toBeDefined();
});

test("if a resource gets the finalizer while the controllers stop, they are started again, and their replicas can be changed", async () => {
  const it = await installed();
  await it.create();
  const client = connect(cluster.controlPlane.endpoint);
  const scale = client.scale.bind(client);
  const counts = [];
  client.scale = async (...args) => {
    counts.push(args[2]);
    await it.create({ finalizers: [FINALIZER] });
    return scale(...args);
  };
  // The cluster does not serve the version that the plan names.
  const kind = { ...it.Jar, apiVersion: it.Jar.apiVersion.replace("/v1", "/v9") };
  const controllers = [{ name: "jar", kind, finalizers: [FINALIZER], keepsRecords: true }];
  const plan = { namespace: it.namespace, watched: [], controllers, converted: [], deployments: [it.deployment.name] };
  expect(await stopControllers(client, plan)).toMatchObject([{ names: [`Jar ${it.namespace}/a`] }]);
  expect(counts).toEqual([0, 2]);
  expect((await client.get(Deployment, it.deployment)).spec.replicas).toBe(2);
  expect(await it.apply({ replicas: 3 })).toMatchObject({ code: 0, stderr: "" });
});

/** As a kill leaves it: the controllers have stopped, and one of them has added its finalizer on the way. */
async function interrupted() {
  const it = await installed();
  const plan = {
    namespace: it.namespace,
    watched: [],
    controllers: [],
    converted: [],
    deployments: [it.deployment.name],
  };
  await stopControllers(cluster.client, plan);
  await it.create({ finalizers: [FINALIZER] });
  return it;
}

test.each([["--keep-crds"], ["--delete-resources", "--timeout", "0"], ["--timeout=0"]])(
  "after a kill, a run with %s starts the controllers that a finalizer needs",
  async (...flags) => {
    const it = await interrupted();
    await it.uninstall(...flags, "--dry-run");
    expect((await cluster.client.get(Deployment, it.deployment)).spec.replicas).toBe(0);
    expect(await it.uninstall(...flags)).toMatchObject({ code: 1 });
    expect((await cluster.client.get(Deployment, it.deployment)).spec.replicas).toBe(2);
  },
);

test("after a kill, the manifests apply with no conflict", async () => {
  const it = await interrupted();
  expect(await it.apply()).toMatchObject({ code: 0, stderr: "" });
  expect((await cluster.client.get(Deployment, it.deployment)).spec.replicas).toBe(2);
});

test("the guard stays for as long as the CRDs do", async () => {
  const it = await installed();
  const metadata = { name: it.crdName, finalizers: [FINALIZER] };
  await cluster.client.patch(CustomResourceDefinition, metadata, { type: "merge", body: { metadata } });
  expect((await it.uninstall("--timeout", "0")).stderr).toContain("still being deleted");
  expect(await it.left()).toEqual(ALL);
});
