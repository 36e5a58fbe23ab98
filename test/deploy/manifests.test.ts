import fs from "node:fs";
import { join } from "node:path";
import { isForbidden } from "kubewright";
import * as kinds from "kubewright/kinds";
import { expect, test } from "vitest";
import { readObjects } from "../../tooling/manifest/files.js";
import { parseObjects } from "../../tooling/manifest/parse.js";
import { sharedCluster } from "../../tooling/control-plane/cluster.js";
import { requestToken } from "../../tooling/control-plane/service-account.js";
import { connect, freshNamespace, kubectl, unique } from "../support/cluster.js";
import { crd, kubewright, readTree, scratch, writeFiles } from "../support/files.js";

const annotations = {
  "argocd.argoproj.io/sync-options": "ServerSideApply=true,Prune=false,Delete=false",
  "argocd.argoproj.io/sync-wave": "-1",
  "kubewright.dev/release": "0.1.0",
  "kustomize.toolkit.fluxcd.io/prune": "disabled",
};
const asReleased = (it) => ({ ...it, metadata: { ...it.metadata, annotations } });

const controller = (kind, options = "") => `import { defineController } from "kubewright";
  import { ConfigMap, Namespace, Pod, Secret, Service } from "kubewright/kinds";
  console.log("loading");
  export default defineController(${kind}, { ${options} reconcile() {} });`;

function project(config, files) {
  const controllers = {
    "src/controllers/pod.ts": controller("Pod", "owns: [Service], reads: [Secret, Namespace],"),
    "src/controllers/map.ts": controller("ConfigMap"),
  };
  return scratch({
    "kubewright.config.ts": `export default ${JSON.stringify({ name: "shop", ...config })}`,
    ...controllers,
    ...files,
  });
}

async function manifests(cwd, ...flags) {
  const { code, stdout, stderr } = await kubewright(cwd, ["manifests", ...flags]);
  expect(code, stderr).toBe(0);
  const objects = parseObjects(stdout, "output");
  return { text: stdout, objects, of: (kind) => objects.filter((object) => object.kind === kind) };
}

const rulesOf = ({ rules }) =>
  rules.map(
    ({ resources, verbs, resourceNames }) => `${resources}${resourceNames ? `(${resourceNames})` : ""}: ${verbs}`,
  );

test.each([
  ["webapp", [kinds.Deployment, kinds.ConfigMap], [kinds.Secret, kinds.Pod], kinds.ConfigMap],
  ["tenant", [kinds.Namespace, kinds.ResourceQuota], [kinds.Secret, kinds.ConfigMap], kinds.Service],
  ["reloader", [kinds.Secret, kinds.CronJob], [kinds.Pod, kinds.Service], kinds.Deployment],
])(
  "the %s example applies, passes restricted, and is refused what it did not declare",
  async (name, allowed, refused, undeletable) => {
    const { text, objects, of } = await manifests(`examples/${name}`);
    expect(JSON.stringify([of("Role"), of("ClusterRole")])).not.toContain("*");
    expect(objects.filter(({ kind }) => kind === "CustomResourceDefinition")).toEqual(
      name === "reloader" ? [] : (await readObjects(`crds/${name}.yaml`)).map(asReleased),
    );
    expect(await kubectl(["apply", "--server-side", "-f", "-"], { input: text })).toMatchObject({
      code: 0,
      stderr: "",
    });

    const { client, namespace, endpoint } = await freshNamespace();
    await client.patch(
      kinds.Namespace,
      { name: namespace },
      { type: "merge", body: { metadata: { labels: { "pod-security.kubernetes.io/enforce": "restricted" } } } },
    );
    const { spec } = of("Deployment")[0].spec.template;
    await client.create(kinds.Pod, { metadata: { name: "ours" }, spec }, { dryRun: true });
    await expect(
      client.create(kinds.Pod, { metadata: { name: "lax" }, spec: { ...spec, securityContext: {} } }, { dryRun: true }),
    ).rejects.toThrow("restricted");

    const operator = connect({ ...endpoint, token: await requestToken(client, of("ServiceAccount")[0].metadata) });
    for (const kind of allowed) await expect.poll(() => operator.list(kind, { namespace })).toBeDefined();
    for (const kind of refused) {
      expect([kind.kind, await operator.list(kind).catch(isForbidden)]).toEqual([kind.kind, true]);
    }
    expect(await operator.delete(undeletable, { name: "x" }).catch((error) => error.code)).toBe(403);
  },
);

test("namespaces give Roles, shards give Deployments, and each rule is the least that works", async () => {
  const { of } = await manifests(
    project({ namespaces: ["a", "b"], labelSelector: "x=y", shards: { one: "s=1", two: "s=2" } }),
    "--only",
    "pod",
  );
  const watched = [
    "events: create,patch",
    "pods: get,list,watch",
    "pods/finalizers: update",
    "pods/status: patch",
    "secrets: get,list,watch",
    "services: get,list,watch,create,patch,delete",
  ];
  expect(of("ClusterRole").map(rulesOf)).toEqual([["namespaces: list,watch"]]);
  expect(Object.fromEntries(of("Role").map((role) => [role.metadata.namespace, rulesOf(role)]))).toEqual({
    a: watched,
    b: watched,
    "shop-system": ["pods: get", "leases: get,list,create,update"],
  });
  const summary = ({ metadata, spec }) => [
    metadata.name,
    ...spec.template.spec.containers[0].env.map(({ value }) => value),
  ];
  expect(of("Deployment").map(summary)).toEqual([
    ["shop-pod-one", "pod", "a,b", "", "0", "x=y,s=1", "one"],
    ["shop-pod-two", "pod", "a,b", "", "0", "x=y,s=2", "two"],
  ]);
});

test("--combined gives one Deployment, and a pushed digest is pinned", async () => {
  const image = `registry.example.com/shop@sha256:${"0".repeat(64)}`;
  const { of } = await manifests(
    project(
      {},
      { ".kubewright/images.json": JSON.stringify({ shop: { image, configured: "localhost/shop/shop:latest" } }) },
    ),
    "--combined",
  );
  expect(of("Deployment").map(({ spec }) => spec.template.spec.containers[0].image)).toEqual([image]);
});

test("--out writes a kustomize base, and later removes only its own stale files", async () => {
  const root = project(
    { name: unique("shop"), crds: ["thing.json"] },
    { "thing.json": JSON.stringify(crd({ spec: { type: "string", enum: ["on", "0755"] } })) },
  );
  const { objects } = await manifests(root);
  await kubewright(root, ["manifests", "--out", "deploy"]);
  const { stdout } = await kubectl(["kustomize", join(root, "deploy")], {}, sharedCluster().kubeconfig);
  expect(parseObjects(stdout, "kustomize")).toEqual(expect.arrayContaining(objects));

  writeFiles(root, { "deploy/operators/mine.yaml": "mine" });
  const before = readTree(join(root, "deploy"));
  await kubewright(root, ["manifests", "--only", "pod", "--out", "deploy"]);
  expect(readTree(join(root, "deploy"))).toEqual(before);
  fs.rmSync(join(root, "src/controllers/pod.ts"));
  await kubewright(root, ["manifests", "--out", "deploy"]);
  expect(Object.keys(readTree(join(root, "deploy/operators")))).toEqual(["configmap.yaml", "mine.yaml"]);
});

test.each([
  [{}, ["--only", "nope"], 'There is no controller "nope". The project has: configmap, pod.'],
  [
    { "src/controllers/twin.ts": controller("Pod") },
    [],
    'pod.ts and src/controllers/twin.ts both define a controller "pod"',
  ],
  [
    { "src/controllers/odd.ts": "export default 1" },
    [],
    "src/controllers/odd.ts: its default export must be the result of defineController",
  ],
  [{ "src/controllers/bad.ts": "const =" }, [], "src/controllers/bad.ts:1:6"],
])("a mistake in the project is named (%#)", async (files, flags, message) => {
  expect(await kubewright(project({}, files), ["manifests", ...flags])).toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining(message),
  });
});

test("a digest is not pinned once the config names another image, and an exported CRD loses its server fields", async () => {
  const pushed = JSON.stringify({ pod: { image: "old@sha256:0", configured: "localhost/shop/pod:latest" } });
  const exported = { ...crd(), metadata: { ...crd().metadata, uid: "u", resourceVersion: "1" }, status: {} };
  const root = project(
    { image: { tag: "v2" }, crds: ["a.json"] },
    { ".kubewright/images.json": pushed, "a.json": JSON.stringify(exported) },
  );
  const { of } = await manifests(root, "--only", "pod");
  expect([of("Deployment")[0].spec.template.spec.containers[0].image, of("CustomResourceDefinition")]).toEqual([
    "localhost/shop/pod:v2",
    [asReleased(crd())],
  ]);
});
