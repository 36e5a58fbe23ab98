import fs from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { chartOf } from "../../cli/deploy/helm/chart.js";
import { manifestsOf } from "../../cli/deploy/manifests/manifests.js";
import { assembleImage } from "../../cli/deploy/image/image.js";
import { declaredDigest, unitsOf } from "../../cli/deploy/units.js";
import { loadProject } from "../../generator/project/project.js";
import { formatObjects, parseObjects } from "../../tooling/manifest/parse.js";
import { resolveSettings } from "../../runtime/operator/main.js";
import { quiet } from "../support/compile.js";
import { crd, kubewright, mustExec, readTree, scratch, writeFiles } from "../support/files.js";
import { helm, HELMS, writeChart } from "../support/helm.js";
import { lacks } from "../support/images.js";
import { webhookProject } from "../support/webhook-project.js";

const AWKWARD = 'a {{ fail "ran" }} b <no value> }} `c` \\ "d"\n---\né😀';
const SELECTOR = "a=1,example.com/b!=2,c,!d,e in (1,2),notin notin (in,4),f=";
const awkwardCrd = crd({
  spec: { type: "object", description: AWKWARD, properties: { "{{ key }}": { type: "string", default: "on" } } },
});
const root = await webhookProject({
  "crds/thing.json": JSON.stringify({
    ...awkwardCrd,
    metadata: { ...awkwardCrd.metadata, annotations: { note: AWKWARD } },
  }),
  "src/webhooks/pod.ts": `import { defineAdmission } from "kubewright/webhooks"; import { Pod } from "kubewright/kinds";
    export default defineAdmission(Pod, { namespaceSelector: "team", validate() {} });`,
  "src/controllers/node.ts": `import { defineController } from "kubewright"; import { Node, Secret } from "kubewright/kinds";
    export default defineController(Node, { reads: [Secret], reconcile() {} });`,
});
const loaded = await loadProject(root);
const projectWith = (settings) => ({ ...loaded, config: { ...loaded.config, ...settings } });

const isEmpty = (value) => value === "" || (typeof value === "object" && Object.keys(value).length === 0);
/** By kind and name, without the empty values that mean the same as none. */
function byName(text) {
  const tidy = (key, value) =>
    key !== "" && key !== "value" && Number.isNaN(Number(key)) && isEmpty(value) ? undefined : value;
  const objects = JSON.parse(JSON.stringify(parseObjects(text, "output")), tidy);
  return Object.fromEntries(objects.map((it) => [`${it.kind} ${it.metadata.namespace ?? ""}/${it.metadata.name}`, it]));
}

async function plain(project, options = {}) {
  const warnings = [];
  const reporter = { ...quiet, warn: (text) => text.includes("not been pushed") || warnings.push(text) };
  const manifests = await manifestsOf(project, options, reporter);
  return { objects: byName(formatObjects([...manifests.values()].flat())), warnings };
}

async function rendered(chart, values, namespace = "ops") {
  const { stdout, stderr } = await helm(["template", "shop", chart, "--namespace", namespace, "--no-hooks"], values);
  expect(stderr).toBe("");
  return byName(stdout);
}

/** Without what only Helm needs. */
async function renderedLikePlain(chart, values, namespace = "ops") {
  const objects = await rendered(chart, values, namespace);
  for (const { metadata } of Object.values(objects)) {
    delete metadata.annotations?.["helm.sh/resource-policy"];
    delete metadata.annotations?.["kubewright.dev/finalizers"];
    delete metadata.annotations?.["kubewright.dev/converted"];
    delete metadata.annotations?.["kubewright.dev/watched"];
  }
  return Object.fromEntries(Object.entries(objects).filter(([name]) => !name.endsWith("-crds-0")));
}

const podOf = (objects, name = "ops/shop-webapp") => objects[`Deployment ${name}`].spec.template;

describe.skipIf(lacks(...HELMS, "kustomize"))("with the real tools", () => {
  const podTemplate = {
    metadata: { annotations: { note: AWKWARD } },
    spec: {
      tolerations: [{ operator: "Exists" }],
      containers: [
        { name: "operator", env: [{ name: "NOTE", value: AWKWARD }] },
        { name: "side", image: "car" },
      ],
    },
  };
  const everything = {
    shards: { a: "s=a", rest: "s!=a" },
    userRoles: true,
    leaderElection: { leaseDurationMs: 60_000 },
    webhooks: { certificates: "cert-manager", replicas: 3 },
    image: { repository: "registry.example.com/shop", tag: "1" },
    deployment: { replicas: 1, imagePullSecrets: ["registry"], podTemplate },
  };
  const monitored = { secure: false, serviceMonitor: true, labels: { release: "prometheus" } };

  test.each([
    ["the defaults", {}, {}, {}, "ops"],
    [
      "every setting, in a namespace that looks like a number",
      { ...everything, namespaces: ["a"], metrics: monitored },
      {},
      {},
      "123",
    ],
    [
      "watchNamespaces",
      {},
      { watchNamespaces: ["ops", "default", "b"] },
      { namespaces: ["ops", "default", "b"] },
      "ops",
    ],
    ["kube-system watched", {}, { watchNamespaces: ["kube-system"] }, { namespaces: ["kube-system"] }, "ops"],
    ["no watchNamespaces", { namespaces: ["a"] }, { watchNamespaces: [] }, { namespaces: [] }, "ops"],
    ["autoscaled replicas", { deployment: { replicas: "autoscaled" } }, {}, {}, "ops"],
    ["scaleOut", {}, { scaleOut: { enabled: true, buckets: 8 } }, { scaleOut: { buckets: 8 } }, "ops"],
    [
      "scaleOut and shards in the config",
      { ...everything, scaleOut: {}, namespaceSelector: { team: "a" } },
      {},
      {},
      "ops",
    ],
    [
      "neither of the config's",
      { scaleOut: {}, namespaceSelector: "team" },
      { scaleOut: { enabled: false }, namespaceSelector: "" },
      { scaleOut: undefined, namespaceSelector: undefined },
      "ops",
    ],
    ["namespaceSelector", {}, { namespaceSelector: SELECTOR }, { namespaceSelector: SELECTOR }, "ops"],
    [
      "secure metrics",
      {},
      { metrics: { ...monitored, secure: true } },
      { metrics: { ...monitored, secure: true } },
      "ops",
    ],
  ])("the chart gives the plain manifests, with %s", async (_, settings, values, asSettings, namespace) => {
    const chart = await writeChart(projectWith(settings));
    const { objects } = await plain(projectWith({ ...settings, ...asSettings }), { namespace, withNamespace: false });
    expect(await renderedLikePlain(chart, values, namespace)).toEqual(objects);
  });

  test.each([
    [{ watchNamespaces: ["a", "b"] }, { namespaces: ["a", "b"] }, 2],
    [{ watchNamespaces: ["a"], protectRoles: false }, { namespaces: ["a"], deployment: { protectRoles: false } }, 0],
    [{}, {}, 0],
  ])("the chart protects Roles as the plain manifests do, with %j", async (values, settings, count) => {
    const project = await loadProject(
      scratch({
        "kubewright.config.ts": 'export default { name: "shop" };',
        "src/controllers/pod.ts": `import { defineController } from "kubewright"; import { Pod } from "kubewright/kinds";
          export default defineController(Pod, { finalizer: "example.com/a", reconcile() {}, finalize() {} });`,
      }),
    );
    const configured = { ...project, config: { ...project.config, ...settings } };
    const { objects } = await plain(configured, { namespace: "ops", withNamespace: false });
    expect(Object.keys(objects).filter((name) => name.startsWith("ValidatingAdmissionPolicy"))).toHaveLength(count);
    const chart = await writeChart(project);
    // This project has no CRD, so that value turns off all that the chart adds.
    expect(await rendered(chart, { ...values, protectFinalizers: false })).toEqual(objects);
    const { stderr } = await helm(["template", chart, "--kube-version", "1.29.5"], values);
    expect(stderr).toMatch(count > 0 ? /protectRoles needs Kubernetes 1.30/ : /^$/);
  });

  test("autoscaled names no number of replicas, and a selector limits the webhooks and adds its right", async () => {
    const chart = await writeChart(loaded);
    const objects = await rendered(chart, {
      scaleOut: { enabled: true },
      replicaCount: "autoscaled",
      namespaceSelector: " a == 1 , ! b",
    });
    expect(objects["Deployment ops/shop-webapp"].spec).not.toHaveProperty("replicas");
    expect(objects["PodDisruptionBudget ops/shop-webapp"].spec.maxUnavailable).toBe(1);
    expect(objects["ClusterRole /shop-webapp"].rules).toContainEqual({
      apiGroups: [""],
      resources: ["namespaces"],
      verbs: ["list", "watch"],
    });
    const { webhooks } = objects["ValidatingWebhookConfiguration /shop-webhooks"];
    expect(webhooks[0].namespaceSelector.matchExpressions).toEqual(
      expect.arrayContaining([
        { key: "a", operator: "In", values: ["1"] },
        { key: "b", operator: "DoesNotExist" },
      ]),
    );
    const refusal = async (values) => (await helm(["template", chart], values)).stderr;
    expect(await refusal({ namespaceSelector: "a", watchNamespaces: ["b"] })).toContain("Make one of them empty");
    expect(await refusal({ namespaceSelector: "a in b" })).toContain("namespaceSelector");
    expect(await refusal({ scaleOut: { buckets: 257 } })).toContain("buckets");
  });

  test("each value reaches the pods as text, and a misspelt one is refused", async () => {
    const chart = await writeChart(loaded);
    const passed = {
      nodeSelector: { disk: "ssd" },
      tolerations: [{ key: "a", operator: "Exists" }],
      affinity: { nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 1 }] } },
      priorityClassName: "high",
      imagePullSecrets: [{ name: "mirror" }],
    };
    const objects = await rendered(chart, {
      ...passed,
      image: { repository: "mirror.example.com/shop", tag: "2" },
      replicaCount: 0,
      resources: { limits: { memory: "1Gi" } },
      env: [{ name: "KUBEWRIGHT_LABEL_SELECTOR", value: AWKWARD }],
      podAnnotations: { note: AWKWARD },
      podLabels: { team: "a", "app.kubernetes.io/name": "mine" },
      volumes: [{ name: "ca", configMap: { name: "ca" } }],
      volumeMounts: [{ name: "ca", mountPath: "/ca" }],
      serviceAccount: { name: "shared", annotations: { role: "arn" } },
      crds: { install: false },
    });
    const { metadata, spec } = podOf(objects);
    expect(metadata).toMatchObject({
      annotations: { note: AWKWARD },
      labels: { team: "a", "app.kubernetes.io/name": "webapp" },
    });
    expect(spec).toMatchObject({ ...passed, serviceAccountName: "shared", volumes: [{ name: "tmp" }, { name: "ca" }] });
    expect(spec.containers[0]).toMatchObject({
      image: "mirror.example.com/shop/webapp:2",
      imagePullPolicy: "Always",
      resources: { limits: { memory: "1Gi" } },
      env: [{ value: "webapp" }, { value: "" }, { value: "" }, { value: "0" }, { value: AWKWARD }],
      volumeMounts: [{ name: "tmp" }, { name: "ca" }],
    });
    expect(objects["Deployment ops/shop-webapp"].spec.replicas).toBe(0);
    expect(objects["ClusterRoleBinding /shop-node"].subjects[0].name).toBe("shared");
    expect(Object.keys(objects).filter((key) => /^(ServiceAccount|Custom|Namespace)/.test(key))).toEqual([
      "ServiceAccount ops/shared",
    ]);
    expect((await helm(["template", chart], { toleration: [] })).stderr).toMatch(/toleration/);
    expect((await helm(["template", chart], { watchNamespaces: null })).stderr).toMatch(/schema[^]*watchNamespaces/);
    expect((await helm(["template", chart], { env: [{ name: "A", value: 5 }] })).stderr).toMatch(/schema[^]*env/);
  });

  test.each([
    ["limit", { resources: { limit: { memory: "1Gi" } } }],
    ["vaule", { env: [{ name: "A", vaule: "1" }] }],
    ["repository", { image: { repository: "" } }],
    ["tag", { image: { tag: "sha256:abc" } }],
  ])("a slip in the nested value %s is refused", async (name, values) => {
    const chart = await writeChart(loaded);
    expect((await helm(["template", chart], values)).stderr).toMatch(new RegExp(`schema[^]*${name}`));
  });

  test("Prometheus can select the monitor and the rules by a label, and scrapes with a token of the chart's", async () => {
    const metrics = { ...monitored, secure: true, alerts: true };
    const objects = await rendered(await writeChart(loaded), { metrics });
    const monitor = objects["ServiceMonitor ops/shop-metrics"];
    for (const { metadata } of [monitor, objects["PrometheusRule ops/shop-alerts"]]) {
      expect(metadata.labels).toMatchObject({ release: "prometheus", "app.kubernetes.io/part-of": "shop" });
    }
    expect(objects["Service ops/shop-metrics"].metadata.labels).toEqual(monitor.spec.selector.matchLabels);
    const [{ bearerTokenFile, authorization }] = monitor.spec.endpoints;
    expect(bearerTokenFile).toBeUndefined();
    const { annotations } = objects[`Secret ops/${authorization.credentials.name}`].metadata;
    expect(objects["ClusterRoleBinding /shop-metrics-scraper"]).toMatchObject({
      roleRef: { name: "shop-metrics-reader" },
      subjects: [{ name: annotations["kubernetes.io/service-account.name"] }],
    });
  });

  test("without crds.keep, nothing keeps a GitOps tool from deleting a CRD", async () => {
    const objects = await rendered(await writeChart(loaded), { crds: { keep: false } });
    const { annotations } = objects["CustomResourceDefinition /things.example.com"].metadata;
    expect(annotations["argocd.argoproj.io/sync-options"]).toBe("ServerSideApply=true");
    expect(Object.keys(annotations).filter((key) => /helm|flux/.test(key))).toEqual([]);
  });

  test.each(HELMS)("%s refuses Kubernetes before 1.29", async (program) => {
    const chart = await writeChart(loaded);
    const renderFor = (version) => helm(["template", chart, "--kube-version", version], undefined, program);
    expect((await renderFor("1.28.9")).stderr).toContain("kubeVersion");
    expect(await renderFor("1.29.0-eks-1")).toMatchObject({ code: 0 });
  });

  test("writing the chart again changes nothing, and spares the user's files", async () => {
    const write = () => kubewright(root, ["manifests", "--helm", "chart"]);
    expect(await write()).toMatchObject({ code: 0 });
    const stale = fs.readFileSync(join(root, "chart/templates/operators/node.yaml"));
    writeFiles(root, { "chart/templates/mine.yaml": "# mine", "chart/templates/copied.yaml": stale });
    const before = readTree(join(root, "chart"));
    writeFiles(root, { "chart/templates/operators/gone.yaml": stale });
    expect(await write()).toMatchObject({ code: 0 });
    expect(readTree(join(root, "chart"))).toEqual(before);
  });

  test("--namespace, --no-namespace and --no-crds go together, in a base that kustomize builds", async () => {
    await kubewright(root, ["manifests", "--out", "base"]);
    await kubewright(root, ["manifests", "--out", "base", "--no-namespace", "--namespace", "ops", "--no-crds"]);
    expect(fs.readdirSync(join(root, "base"))).toEqual(["kustomization.yaml", "operators"]);
    const { objects } = await plain(loaded, { namespace: "ops", withNamespace: false, withCrds: false });
    expect(byName(await mustExec("kustomize", ["build", join(root, "base")]))).toEqual(objects);
  });

  test("a digest is pulled once, and one that was built from other code gets a warning", async () => {
    const image = `registry.example.com/shop/node@sha256:${"0".repeat(64)}`;
    const pin = (declared) =>
      writeFiles(root, {
        ".kubewright/images.json": JSON.stringify({
          node: { image, configured: "localhost/shop/node:latest", declared },
        }),
      });
    const [node, webapp] = unitsOf(loaded).map(declaredDigest);
    pin(node);
    const { objects, warnings } = await plain(loaded);
    expect(podOf(objects, "shop-system/shop-node").spec.containers[0]).toMatchObject({
      image,
      imagePullPolicy: "IfNotPresent",
    });
    expect(podOf(await rendered(await writeChart(loaded), {}), "ops/shop-node").spec.containers[0]).toMatchObject({
      image,
      imagePullPolicy: "IfNotPresent",
    });
    expect(warnings).toEqual([]);
    pin(webapp);
    expect((await plain(loaded)).warnings).toEqual([
      expect.stringContaining("image of node was built from other code"),
    ]);
    fs.rmSync(join(root, ".kubewright"), { recursive: true });
  });
});

test("pods name no uid, and let the autoscaler remove their node", async () => {
  const { metadata, spec } = podOf((await plain(loaded, { namespace: "ops" })).objects);
  expect(spec.securityContext).toEqual({ runAsNonRoot: true, seccompProfile: { type: "RuntimeDefault" } });
  expect(metadata.annotations).toEqual({ "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes": "tmp" });
});

test.each([
  [{ namespaces: ["team"] }, { namespace: "team" }, 1],
  [{}, { namespace: "default" }, 1],
  [{ namespaces: ["team"] }, { namespace: "ops" }, 0],
  [{ namespaces: ["team"] }, { namespace: "team", withNamespace: false }, 0],
])("a watched Namespace in the manifests gets a warning: %j %j", async (settings, options, count) => {
  const { warnings } = await plain(projectWith(settings), options);
  expect(warnings).toEqual(Array(count).fill(expect.stringContaining("which the operator also watches")));
});

test("podTemplate merges by name, and cannot add a container by a slip or take our labels", async () => {
  const merged = async (podTemplate) =>
    podOf((await plain(projectWith({ deployment: { podTemplate } }), { namespace: "ops" })).objects).spec;
  const variable = { name: "KUBEWRIGHT_NAMESPACES", valueFrom: { fieldRef: { fieldPath: "metadata.namespace" } } };
  const volume = { name: "tmp", ephemeral: { volumeClaimTemplate: { spec: { storageClassName: "a" } } } };
  const spec = await merged({
    spec: { containers: [{ name: "operator", env: [variable], securityContext: { runAsUser: 7 } }], volumes: [volume] },
  });
  expect(spec.containers).toMatchObject([{ securityContext: { runAsUser: 7, readOnlyRootFilesystem: true } }]);
  expect(spec.containers[0].env).toEqual([expect.anything(), variable, ...Array(3).fill(expect.anything())]);
  expect(spec.volumes).toEqual([volume]);
  await expect(merged({ spec: { containers: [{ name: "manager" }] } })).rejects.toThrow('call it "operator"');
  await expect(merged({ metadata: { labels: { "app.kubernetes.io/name": "x" } } })).rejects.toThrow(
    "by which our pods are found",
  );
});

test.each([
  ["containers", { containers: { name: "operator" } }],
  ["env", { containers: [{ name: "operator", env: { REGION: "north" } }] }],
  ["volumes", { volumes: { name: "ca" } }],
])("a podTemplate whose %s is no list is refused", async (list, spec) => {
  await expect(plain(projectWith({ deployment: { podTemplate: { spec } } }))).rejects.toThrow(
    `deployment.podTemplate has ${list} that is not a list`,
  );
});

test.each([
  [{ serviceAccountName: "mine" }, [expect.stringMatching(/serviceAccountName.*value serviceAccount\.name/)]],
  [{ containers: [{ name: "operator", image: "mine" }] }, [expect.stringMatching(/image.*value image/)]],
  [{ containers: [{ name: "side", image: "car" }] }, []],
])("a chart warns of what it does not take from the podTemplate %j", async (spec, expected) => {
  const warnings = [];
  const reporter = { ...quiet, warn: (text) => warnings.push(text) };
  await chartOf(projectWith({ deployment: { podTemplate: { spec } } }), {}, reporter);
  expect(warnings.filter((text) => text.includes("podTemplate"))).toEqual(expected);
});

test("the Lease's timing comes from a flag, then a variable, then the config, and a wrong one fails before it is deployed", async () => {
  const leaderElection = { leaseDurationMs: 60_000, renewDeadlineMs: 40_000, retryPeriodMs: 5000 };
  const env = { KUBEWRIGHT_LEASE_DURATION_MS: "70000", KUBEWRIGHT_RENEW_DEADLINE_MS: "50000" };
  expect(
    resolveSettings({ "leader-elect": "true", "lease-duration-ms": "80000" }, env, { leaderElection }).leaderElection,
  ).toEqual({
    leaseDurationMs: 80_000,
    renewDeadlineMs: 50_000,
    retryPeriodMs: 5000,
  });
  await expect(plain(projectWith({ leaderElection: { leaseDurationMs: 5000 } }))).rejects.toThrow(
    "leaseDurationMs > renewDeadlineMs",
  );
});

test("with secure metrics, one controller's manifests replace no other's binding", async () => {
  const bindingsWith = async (controllers) => {
    const { objects } = await plain({ ...projectWith({ metrics: { secure: true } }), controllers, webhooks: [] });
    return Object.keys(objects).filter((key) => /^ClusterRoleBinding.*metrics/.test(key));
  };
  expect(await bindingsWith([loaded.controllers[0]])).toEqual(["ClusterRoleBinding /shop-metrics-auth-node"]);
  expect(await bindingsWith([loaded.controllers[1]])).toEqual(["ClusterRoleBinding /shop-metrics-auth-thing"]);
});

test.each([
  [
    { User: "nonroot", WorkingDir: "/home/nonroot" },
    { User: "65532:65532", WorkingDir: "/app" },
  ],
  [
    { User: "1000", WorkingDir: "/srv" },
    { User: "1000", WorkingDir: "/srv" },
  ],
  [{}, { User: "65532:65532", WorkingDir: "/app" }],
])("a base with %j gives an image with %j", async (config, expected) => {
  const { platforms } = await assembleImage(
    [{ config: { config, rootfs: { diff_ids: [] } }, layers: [] }],
    new Map(),
    [],
  );
  expect(JSON.parse(await platforms[0].config.read()).config).toMatchObject(expected);
});

test("a version that Helm would refuse is named", async () => {
  const project = {
    ...projectWith({ crds: [join(root, "crds")] }),
    root: scratch({ "package.json": '{"version":"next"}' }),
  };
  await expect(writeChart(project)).rejects.toThrow('package.json: version is "next"');
});
