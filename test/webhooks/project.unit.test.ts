import { expect, test } from "vitest";
import { bundleUnit } from "../../cli/deploy/bundle/bundle.js";
import { manifestsOf } from "../../cli/deploy/manifests/manifests.js";
import { unitsOf } from "../../cli/deploy/units.js";
import { loadProject } from "../../generator/project/project.js";
import { partsToRun } from "../../runtime/operator/main.js";
import { compile, quiet } from "../support/compile.js";
import { kubewright, writeFiles } from "../support/files.js";
import { admissionOf, CONVERSION, twoVersionCrd, webhookProject } from "../support/webhook-project.js";

const config = (settings) => ({
  "kubewright.config.ts": `export default ${JSON.stringify({ name: "shop", crds: ["crds"], ...settings })};`,
});
const builtIn = (kind) => `import { defineAdmission } from "kubewright/webhooks";
import { ${kind} } from "kubewright/kinds";
export default defineAdmission(${kind}, { validate() {} });`;

async function manifests(root, { only, combined } = {}) {
  const warnings = [];
  const reporter = { ...quiet, warn: (message) => warnings.push(message) };
  const objects = [...(await manifestsOf(await loadProject(root, only), { combined }, reporter)).values()].flat();
  const named = (kind, name = "shop-webhooks") => objects.find((it) => it.kind === kind && it.metadata.name === name);
  return { objects, named, warnings: warnings.filter((it) => !it.includes("has not been pushed")) };
}

/** Without those that come with a conversion. */
const admissionsIn = ({ webhooks }) => webhooks.filter(({ name }) => name.endsWith(".validate.kubewright.dev"));

test("webhooks get a Deployment and an account of their own, with rights by name, and no bundle or key", async () => {
  const { objects, named, warnings } = await manifests(await webhookProject());
  expect(objects.filter(({ metadata }) => metadata.name === "shop-webhooks").map(({ kind }) => kind)).toEqual([
    ...[
      "ServiceAccount",
      "ClusterRole",
      "ClusterRoleBinding",
      "Role",
      "RoleBinding",
      "Secret",
      "Service",
      "Deployment",
    ],
    ...["PodDisruptionBudget", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"],
  ]);
  const rules = [...named("ClusterRole").rules, ...named("Role").rules];
  expect(rules.map(({ resources, resourceNames = "*", verbs }) => `${resources} ${resourceNames} ${verbs}`)).toEqual([
    "customresourcedefinitions webapps.example.kubewright.dev get",
    "pods * list",
    "mutatingwebhookconfigurations shop-webhooks get,list,watch,patch",
    "validatingwebhookconfigurations shop-webhooks get,list,watch,patch",
    "customresourcedefinitions webapps.example.kubewright.dev get,list,watch,patch",
    "configmaps * get,list",
    "secrets shop-webhooks get,list,watch,update",
    "roles shop-webhooks-trusted get,list,watch,update",
    "deployments shop-webhooks get,list,watch",
    "webhooks * call",
  ]);
  expect(named("Secret").data).toBeUndefined();
  expect(JSON.stringify(objects)).not.toContain("caBundle");
  expect(warnings).toEqual([]);
});

test("others' kinds spare kube-system unless it is watched by name, and only what can be scaled is registered for that", async () => {
  const root = await webhookProject({
    "src/webhooks/deployment.ts": builtIn("Deployment"),
    ...config({ namespaces: ["team"] }),
  });
  const { named, warnings } = await manifests(root);
  const [own, others] = admissionsIn(named("ValidatingWebhookConfiguration")).map(
    (it) => it.namespaceSelector.matchExpressions,
  );
  expect(own).toMatchObject([{ operator: "In", values: ["team"] }]);
  expect(others).toMatchObject([{ values: ["team"] }, { operator: "NotIn", values: ["kube-system"] }]);
  expect(admissionsIn(named("ValidatingWebhookConfiguration")).flatMap(({ rules }) => rules[0].resources)).toEqual([
    "webapps",
    "deployments",
    "deployments/scale",
  ]);
  expect(warnings).toEqual([]);
  writeFiles(root, config({ namespaces: ["kube-system"] }));
  const [, watching] = admissionsIn((await manifests(root)).named("ValidatingWebhookConfiguration"));
  expect(watching.namespaceSelector.matchExpressions).toMatchObject([{ operator: "In", values: ["kube-system"] }]);
});

test("manifests refuses versions that lose data, but for the fields that the config names", async () => {
  const root = await webhookProject({ "src/webhooks/conversion.ts": "" });
  const intending = (...fields) =>
    writeFiles(root, config({ intendedDifferences: { "webapps.example.kubewright.dev": fields } }));
  await expect(manifests(root)).rejects.toThrow(/spec.instances is in v2 but not in v1.*intendedDifferences/s);
  intending("spec.instances");
  await expect(manifests(root)).rejects.toThrow("spec.replicas is in v1 but not in v2");
  intending("spec.instances", "spec.replicas");
  expect((await manifests(root)).warnings).toEqual([]);
  expect(await kubewright(root, ["generate"])).toMatchObject({ code: 0, stderr: expect.not.stringContaining("lost") });
});

test("manifests refuses uneven defaults in served versions, even with a conversion", async () => {
  const uneven = (v2) => {
    const crd = twoVersionCrd(v2);
    crd.spec.versions[1].schema.openAPIV3Schema.properties.spec.properties.image.default = "nginx";
    return webhookProject({ "crds/webapp.json": JSON.stringify(crd) });
  };
  const root = await uneven();
  await expect(manifests(root)).rejects.toThrow('spec.image has no default in v1 but the default "nginx" in v2');
  writeFiles(root, config({ intendedDifferences: { "webapps.example.kubewright.dev": ["spec.image"] } }));
  expect((await manifests(root)).warnings).toEqual([]);
  expect((await manifests(await uneven({ served: false }))).warnings).toEqual([]);
});

test("with cert-manager, the replicas may write nothing, and all callers ask for the CA", async () => {
  const { objects, named } = await manifests(
    await webhookProject(config({ webhooks: { certificates: "cert-manager" } })),
  );
  expect([...named("ClusterRole").rules, ...named("Role").rules].flatMap(({ verbs }) => verbs)).not.toContainEqual(
    expect.stringMatching(/patch|update/),
  );
  expect(named("Secret")).toBeUndefined();
  expect(named("Certificate").spec).toMatchObject({
    secretName: "shop-webhooks",
    dnsNames: ["shop-webhooks.shop-system.svc"],
  });
  const asking = objects.filter(
    ({ metadata }) => metadata.annotations?.["cert-manager.io/inject-ca-from"] === "shop-system/shop-webhooks",
  );
  expect(asking.map(({ kind }) => kind)).toEqual([
    "CustomResourceDefinition",
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
  ]);
});

test("a CRD names its converter even with --only, and --combined shares only the image", async () => {
  const root = await webhookProject();
  const one = await manifests(root, { only: ["webapp"] });
  expect(one.objects[0].spec.conversion.webhook.clientConfig.service.name).toBe("shop-webhooks");
  expect(one.named("Deployment")).toBeUndefined();
  const { objects } = await manifests(root, { combined: true });
  const containers = objects
    .filter(({ kind }) => kind === "Deployment")
    .map(({ spec }) => spec.template.spec.containers[0]);
  expect(containers.map(({ env }) => env[0].value)).toEqual(["webapp", "webhooks"]);
  expect(containers[1].image).toBe(containers[0].image);
  const all = { controllers: [{ name: "webapp" }], webhooks: ["one"] };
  expect(partsToRun(all, [])).toEqual({ ...all, webhooks: [] });
  expect(partsToRun(all, ["webhooks"])).toEqual({ ...all, controllers: [] });
});

test("manifests refuses a version with no spoke, a stale schema, and a webhook that is not a default export", async () => {
  const root = await webhookProject();
  const crd = twoVersionCrd();
  const withVersions = (versions) =>
    writeFiles(root, { "crds/webapp.json": JSON.stringify({ ...crd, spec: { ...crd.spec, versions } }) });
  withVersions([...crd.spec.versions, { ...crd.spec.versions[1], name: "v3", served: false }]);
  await expect(manifests(root)).rejects.toThrow("lists v3, for which its conversion has no spoke");
  withVersions(JSON.parse(JSON.stringify(crd.spec.versions).replace('"instances"', '"pods"')));
  await expect(manifests(root)).rejects.toThrow("v2 has changed, so its conversion would drop fields");
  writeFiles(root, { "src/webhooks/admission.ts": admissionOf(1).replace("export default", "export const limit =") });
  await expect(manifests(root)).rejects.toThrow("the webhook limit would not be served");
});

test("a conversion silences the warnings of data loss, and gets the classes of unserved versions", async () => {
  const warnings = [];
  const reporter = { ...quiet, warn: (message) => warnings.push(message) };
  await webhookProject({ "src/webhooks/conversion.ts": "" }, reporter);
  expect(warnings.splice(0)).toEqual([expect.stringContaining("data will be lost")]);
  const root = await webhookProject({}, reporter);
  expect(warnings).toEqual([]);
  writeFiles(root, {
    "old.json": JSON.stringify({
      ...twoVersionCrd(),
      spec: { ...twoVersionCrd().spec, versions: twoVersionCrd().spec.versions.slice(0, 1) },
    }),
  });
  expect(await kubewright(root, ["diff", "old.json"])).toMatchObject({ code: 0 });
  const unserved = await webhookProject({ "crds/webapp.json": JSON.stringify(twoVersionCrd({ served: false })) });
  expect((await manifests(unserved)).objects[0].spec.conversion.strategy).toBe("Webhook");
});

test("only the webhooks' image holds webhook code, and with no conversion it holds no CEL", async () => {
  const project = await loadProject(await webhookProject({ "src/webhooks/conversion.ts": "" }));
  const sourcesOf = async (unit) =>
    JSON.parse((await bundleUnit(project, unit)).get("operator-main.mjs.map")).sources.join("\n");
  const [controller, webhooks] = await Promise.all(unitsOf(project).map(sourcesOf));
  expect(controller).not.toMatch(/runtime\/(webhooks|schema)\/|fast-json-patch|re2js/);
  expect(webhooks).toMatch(/runtime\/webhooks\/server/);
  expect(webhooks).not.toMatch(/\/cel\/|bufbuild|fast-check/);
  expect(webhooks).not.toMatch(/conversion\/(check-write|version-rules|applied-items)|schema\/check-resource/);
});

test("the compiler checks field paths, reads and converters", async () => {
  const wrong = (from, to) => admissionOf(1).replace(from, to);
  const root = await webhookProject({
    "src/field.ts": wrong('"spec.replicas"', '"spec.replica"').replace("../", "./"),
    "src/list.ts": wrong('"spec.replicas"', '"status.conditions.type"').replace("../", "./"),
    "src/item.ts": wrong('"spec.replicas"', "`status.conditions[${spec.replicas}].type`").replace("../", "./"),
    "src/label.ts": wrong('"spec.replicas"', '"metadata.labels.example.com/tier"').replace("../", "./"),
    "src/reads.ts": wrong("reads: [ConfigMap],", "").replace("../", "./"),
    "src/unchecked.ts": wrong(
      "app.metadata.labels ??= {};",
      "app.spec.image.trim(); app.metadata.labels ??= {};",
    ).replace("../", "./"),
    "src/retyped.ts": CONVERSION.replace("replicas: instances", "replicas: `${instances}`").replaceAll("../", "./"),
  });
  expect(compile(root)).toEqual({
    "src/field.ts": [expect.stringContaining("spec has no field replica")],
    "src/list.ts": [expect.stringContaining("conditions is a list: name an item")],
    "src/reads.ts": [expect.stringContaining("declare this kind in reads")],
    "src/unchecked.ts": [
      expect.stringContaining("possibly 'undefined'"),
      expect.stringContaining("possibly 'undefined'"),
    ],
    "src/retyped.ts": [expect.stringContaining("not assignable")],
  });
});

test("a project that has lost its last admission webhook keeps only the entries of its conversion", async () => {
  const { named } = await manifests(await webhookProject({ "src/webhooks/admission.ts": "" }));
  expect(named("MutatingWebhookConfiguration").webhooks).toEqual([]);
  expect(named("ValidatingWebhookConfiguration").webhooks.map(({ name }) => name)).toEqual([
    "webapps.example.kubewright.dev.versions.kubewright.dev",
    "webapps.example.kubewright.dev.annotations.kubewright.dev",
  ]);
});
