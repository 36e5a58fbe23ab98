// What docs/deploying.md promises of RBAC, Leases and pods, where no test of a wider subject shows it.
import { defineController } from "kubewright";
import { ConfigMap, CronJob, Deployment, Job } from "kubewright/kinds";
import { expect, test } from "vitest";
import { operatorDeployment } from "../../cli/deploy/manifests/deployment.js";
import { parseObjects } from "../../tooling/manifest/parse.js";
import { claimOf } from "../../runtime/operator/election/claim.js";
import { permissionsOf } from "../../tooling/rbac/controller-permissions.js";
import { kubewright } from "../support/files.js";
import { Flat, Widget } from "../support/kinds.js";

const nothing = () => undefined;

/** Each rule as `<where> <resource>: <verbs>`. */
function rulesOf(kind, options) {
  const { definition } = defineController(kind, { reconcile: nothing, ...options });
  return Object.entries(permissionsOf([definition])).flatMap(([where, rules]) =>
    rules.map(({ resources, verbs }) => `${where} ${resources}: ${verbs}`),
  );
}

const nodes = { apiGroups: [""], resources: ["nodes"], verbs: ["get"] };

test.each([
  [
    "a finalizer",
    { finalizer: "example.com/a", finalize: nothing },
    ["watched widgets: get,list,watch,patch", "own configmaps: get,list,create,update,delete"],
  ],
  ["writes", { writes: [ConfigMap] }, ["watched configmaps: get,list,watch,create,update,delete"]],
  ["a Deployment in workloads", { workloads: [Deployment] }, ["watched deployments: get,list,watch,patch"]],
  [
    "a Job in workloads",
    { workloads: [Job] },
    ["watched jobs: get,list,watch,create,patch,delete", "own configmaps: get,list,watch,create,patch,delete"],
  ],
  [
    "a CronJob in workloads",
    { workloads: [CronJob] },
    [
      "watched cronjobs: get,list,watch,patch",
      "watched cronjobs/finalizers: update",
      "watched cronjobs/status: patch",
      "watched jobs: get,create",
    ],
  ],
  ["a rule in rbac", { rbac: [nodes] }, ["watched nodes: get"]],
  ["a clusterWide rule in rbac", { rbac: [{ ...nodes, clusterWide: true }] }, ["cluster nodes: get"]],
])("%s adds these rules and no others", (_, options, added) => {
  const bare = rulesOf(Widget);
  expect(rulesOf(Widget, options).filter((rule) => !bare.includes(rule))).toEqual(added);
});

test("a kind with no status subresource may be patched itself", () => {
  expect(rulesOf(Flat)).toEqual(["watched events: create,patch", "watched flats: get,list,watch,patch"]);
});

test.each([
  ["tier=web", "kubewright-shop.871e7878"],
  ["b in (y,x), a", "kubewright-shop.ee2bb6db"],
])("the Lease for %s has the name that 0.1.0 gave it", (labelSelector, name) => {
  expect(claimOf({ name: "shop", kind: Widget }, { labelSelector }).leaseName).toBe(name);
});

function podOf(config) {
  const model = { name: "shop", account: { name: "shop" }, labels: {}, image: "shop", controllers: ["shop"] };
  return operatorDeployment(model, config).spec.template.spec;
}

test("a pod has a read-only root and a writable /tmp", () => {
  const { containers, volumes } = podOf({});
  expect(containers[0].securityContext.readOnlyRootFilesystem).toBe(true);
  expect(containers[0].volumeMounts).toEqual([{ name: volumes[0].name, mountPath: "/tmp" }]);
  expect(volumes[0]).toHaveProperty("emptyDir");
});

test("a pod has requests and no limits, unless the config gives its resources", () => {
  const resources = { limits: { memory: "1Gi" } };
  expect(Object.keys(podOf({}).containers[0].resources)).toEqual(["requests"]);
  expect(podOf({ deployment: { resources } }).containers[0].resources).toEqual(resources);
});

test("all but the CRDs and the namespace has the label without which uninstall spares it", async () => {
  const { stdout } = await kubewright("examples/database", ["manifests"]);
  const left = parseObjects(stdout, "output").filter(
    ({ metadata }) => metadata.labels?.["app.kubernetes.io/part-of"] !== "database",
  );
  expect(new Set(left.map(({ kind }) => kind))).toEqual(new Set(["CustomResourceDefinition", "Namespace"]));
});
