// Upgrades, rollbacks and uninstalls of a chart, under both majors of Helm. `npm run test:node` has real pods too.
import { createHash } from "node:crypto";
import fs from "node:fs";
import { join } from "node:path";
import { defineController } from "kubewright";
import {
  ConfigMap,
  ControllerRevision,
  CustomResourceDefinition,
  Deployment,
  Namespace,
  ServiceAccount,
  ValidatingWebhookConfiguration,
} from "kubewright/kinds";
import { startTestCluster } from "kubewright/testing";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { MARKER, markerLabel } from "../../runtime/controller/records/marker.js";
import { stopControllers } from "../../runtime/operator/uninstall/stop-controllers.js";
import { groupOf } from "../../runtime/resource/kind.js";
import { formatObjects, parseObjects } from "../../tooling/manifest/parse.js";
import { kubectl } from "../support/cluster.js";
import { crd, kubewright, scratch, writeFiles } from "../support/files.js";
import { helm, HELMS, runHookPod, writeChart } from "../support/helm.js";
import { lacks } from "../support/images.js";
import { FINALIZER, integer, jarProject, object } from "../support/jar-project.js";

const WIDER = { size: integer, keepDays: integer };
/** With no replica and no finalizer, an uninstall runs no hook. */
const STOPPED = { replicaCount: 0 };
const GAINED = "was added since that revision";
const ADMISSION = `import { defineAdmission } from "kubewright/webhooks"; import { Pod } from "kubewright/kinds";
  export default defineAdmission(Pod, { namespaceSelector: "never", validate() {} });`;

const converted = ({ spec, ...rest }) => ({
  ...rest,
  spec: {
    ...spec,
    versions: [...spec.versions, { ...spec.versions[0], name: "v2", storage: false }],
    conversion: {
      strategy: "Webhook",
      webhook: { conversionReviewVersions: ["v1"], clientConfig: { url: "https://127.0.0.1:1" } },
    },
  },
});

let cluster;
beforeAll(async () => {
  cluster = await startTestCluster({ apiServerFlags: ["--enable-priority-and-fairness=false"] });
});
afterAll(() => cluster.stop());

describe.skipIf(lacks(...HELMS)).each(HELMS)("with %s", (program) => {
  /** Checking a chart against the server's OpenAPI doubles Helm's work, so only tests with `validates` ask for it. */
  function customer({ validates = false, ...options } = {}) {
    const jar = jarProject(options);
    const { name, namespace } = jar;
    const run = (verb, args = [], values = undefined) => {
      const checks = verb === "upgrade" && !validates ? ["--disable-openapi-validation"] : [];
      const place = ["--namespace", namespace, "--kubeconfig", cluster.kubeconfig];
      return helm([verb, name, ...args, ...checks, ...place], values, program);
    };
    const must = async (...args) => {
      const { code, stderr } = await run(...args);
      expect(code, stderr).toBe(0);
    };
    const ship = async (chart, values = {}, flags = []) =>
      must("upgrade", [chart, "--install", "--create-namespace", ...flags], values);
    const chartOf = async (...release) => writeChart(await jar.release(...release));
    const deployment = () => cluster.client.get(Deployment, { name: `${name}-jar`, namespace });
    const ref = { name: "a", namespace };
    /** The server takes up a changed CRD after a moment. */
    const store = (body) =>
      expect
        .poll(() => cluster.client.apply(jar.Jar, { ...body, metadata: { ...ref, ...body.metadata } }))
        .toMatchObject(body);
    const fields = async () => {
      const { spec } = await cluster.client.get(CustomResourceDefinition, { name: jar.crdName });
      return Object.keys(spec.versions[0].schema.openAPIV3Schema.properties.spec.properties).sort();
    };
    /** The server takes up a changed webhook configuration after a moment. */
    const isGuarded = (additions = 1) =>
      expect
        .poll(async () => {
          const label = [
            "label",
            "--dry-run=server",
            "-n",
            namespace,
            `deployment/${name}-jar`,
            "--overwrite",
            `kubewright.dev/additions=${additions - 1}`,
          ];
          return (await kubectl(label, {}, cluster.kubeconfig)).stderr;
        })
        .toContain(GAINED);
    return { ...jar, run, must, ship, chartOf, deployment, ref, store, fields, isGuarded };
  }

  test("a rollback past a new field is refused before anything changes, and an upgrade to the older chart keeps it", async () => {
    const it = customer({ validates: true });
    const older = await it.chartOf("1.0.0");
    await it.ship(older, { replicaCount: 1 });
    await it.ship(await it.chartOf("2.0.0", WIDER), { replicaCount: 2 });
    await it.ship(await it.chartOf("2.0.1", WIDER), { replicaCount: 3 });
    await it.store({ spec: { keepDays: 90 } });
    await it.isGuarded();

    await it.must("rollback", ["2"]);
    expect((await it.run("rollback", ["1"])).stderr).toContain(GAINED);
    expect((await it.deployment()).spec.replicas).toBe(2);
    expect(await it.fields()).toEqual(["keepDays", "size"]);

    await it.ship(older, { replicaCount: 1 });
    expect((await it.deployment()).spec.replicas).toBe(1);
    expect(await it.fields()).toEqual(["keepDays", "size"]);
    expect((await it.run("rollback", ["1"])).stderr).toContain(GAINED);
    expect((await cluster.client.get(it.Jar, it.ref)).spec).toEqual({ keepDays: 90 });
  });

  test("an upgrade keeps the number of replicas, both when it turns scaleOut on and after a scale", async () => {
    const it = customer();
    const [chart, values] = [await it.chartOf("1.0.0"), { scaleOut: { enabled: true } }];
    await it.ship(chart);
    await it.ship(chart, values);
    expect((await it.deployment()).spec.replicas).toBe(2);
    await kubectl(["scale", `deployment/${it.name}-jar`, "-n", it.namespace, "--replicas=4"], {}, cluster.kubeconfig);
    await it.ship(chart, values);
    expect((await it.deployment()).spec.replicas).toBe(4);
  });

  test("only a later version removes a field, and a chart that cannot keep the installed CRD changes nothing", async () => {
    const it = customer();
    await it.ship(await it.chartOf("1.10.0", WIDER), { replicaCount: 1 });
    for (const refused of [await it.chartOf("1.10.0"), await it.chartOf("1.9.0", { size: integer, other: integer })]) {
      expect((await it.run("upgrade", [refused], { replicaCount: 2 })).stderr).toMatch(
        /lacks v1.spec.keepDays.*above 1.10.0/,
      );
    }
    expect((await it.deployment()).spec.replicas).toBe(1);
    await it.ship(await it.chartOf("1.11.0"));
    expect(await it.fields()).toEqual(["size"]);
    await it.must("rollback", ["1"]);
    expect(await it.fields()).toEqual(["keepDays", "size"]);
  });

  test("no way back passes a conversion that is in use, and the next upgrade works", async () => {
    const it = customer();
    const older = await it.chartOf("1.0.0");
    await it.ship(older);
    const newer = await it.chartOf("2.0.0", undefined, converted);
    await it.ship(newer);
    await it.isGuarded();
    expect((await it.run("rollback", ["1"])).stderr).toContain(GAINED);
    expect((await it.run("upgrade", [older])).stderr).toMatch(/lacks v2.*only release 2.0.0 can convert it/);
    await it.ship(newer);
    await cluster.client.delete(CustomResourceDefinition, { name: it.crdName });
  });

  test("an install over kept CRDs upgrades them, or keeps what it lacks", async () => {
    const it = customer();
    const older = await it.chartOf("1.0.0");
    for (const chart of [older, await it.chartOf("2.0.0", WIDER)]) {
      await it.ship(chart, { replicaCount: 0 });
      await it.must("uninstall");
    }
    expect(await it.fields()).toEqual(["keepDays", "size"]);
    await it.ship(older, { replicaCount: 0 });
    expect(await it.fields()).toEqual(["keepDays", "size"]);
  });

  /** An installation whose second revision has added a field, which a resource uses. */
  async function widened() {
    const it = customer();
    await it.ship(await it.chartOf("1.0.0"), STOPPED);
    const newer = await it.chartOf("2.0.0", WIDER);
    await it.ship(newer, STOPPED);
    await it.store({ spec: { keepDays: 90 } });
    await it.isGuarded();
    return { ...it, newer };
  }

  test("once the CRDs have gained a field, a release can still leave them to another tool", async () => {
    const it = await widened();
    await it.ship(it.newer, { replicaCount: 1, crds: { install: false } });
    expect((await it.deployment()).spec.replicas).toBe(1);
  });

  test("once the CRDs have gained a field, an upgrade can still bring back a deleted one", async () => {
    const it = await widened();
    await cluster.client.delete(CustomResourceDefinition, { name: it.crdName });
    await expect.poll(() => cluster.client.get(CustomResourceDefinition, { name: it.crdName })).toBeUndefined();
    await it.ship(it.newer, STOPPED);
    expect(await it.fields()).toEqual(["keepDays", "size"]);
  });

  test("the CRDs that an uninstall keeps stay guarded", async () => {
    const it = await widened();
    await it.must("uninstall", ["--keep-history"]);
    expect((await it.run("rollback", ["1"])).stderr).toContain(GAINED);
    expect(await it.fields()).toEqual(["keepDays", "size"]);
  });

  test("after a new install over kept CRDs, only a rollback past a new field is refused", async () => {
    const it = await widened();
    await it.must("uninstall");
    await it.ship(it.newer, STOPPED);
    await it.ship(it.newer, { replicaCount: 1 });
    await it.isGuarded();
    await it.must("rollback", ["1"]);
    await it.ship(await it.chartOf("3.0.0", { ...WIDER, more: integer }), { replicaCount: 1 });
    await it.isGuarded(2);
    expect((await it.run("rollback", ["1"])).stderr).toContain(GAINED);
    expect((await it.deployment()).spec.replicas).toBe(1);
  });

  test("a release whose namespace was emptied can be installed again", async () => {
    const it = await widened();
    await kubectl(["delete", "secrets,configmaps,deployments", "--all", "-n", it.namespace], {}, cluster.kubeconfig);
    await it.ship(it.newer, STOPPED);
  });

  test("a rollback after an upgrade that failed halfway erases nothing, and the older chart can be shipped", async () => {
    const it = customer();
    const older = await it.chartOf("1.0.0");
    await it.ship(older);
    const invalid = { priorityClassName: "Not Valid" };
    expect((await it.run("upgrade", [await it.chartOf("2.0.0", WIDER)], invalid)).code).toBe(1);
    expect((await it.run("rollback", ["1"])).code).toBe(1);
    await it.ship(older, { replicaCount: 1 });
    expect(await it.fields()).toEqual(["keepDays", "size"]);
    expect((await it.deployment()).spec.replicas).toBe(1);
  });

  test("controllers that an uninstall has stopped run again after a rollback, and take a new replica count", async () => {
    const it = customer();
    const chart = await it.chartOf("1.0.0");
    await it.ship(chart);
    const plan = {
      namespace: it.namespace,
      watched: [],
      controllers: [],
      converted: [],
      deployments: [`${it.name}-jar`],
    };
    expect(await stopControllers(cluster.client, plan)).toEqual([]);
    await it.must("rollback", ["1"]);
    expect((await it.deployment()).spec.replicas).toBe(2);
    await it.ship(chart, { replicaCount: 3 });
  });

  test("an uninstall works after a watched namespace has been deleted", async () => {
    const it = customer({ controller: `finalizer: "${FINALIZER}", reconcile() {}, finalize() {}` });
    const project = await it.release("1.0.0");
    const tenant = await cluster.client.create(Namespace, { metadata: { name: `${it.name}-tenant` } });
    await it.ship(await writeChart(project), { watchNamespaces: [tenant.metadata.name], protectRoles: false });
    await cluster.client.delete(Namespace, tenant.metadata);
    const hook = runHookPod(cluster, project, it.namespace);
    await it.must("uninstall");
    expect(await hook).toMatchObject({ code: 0 });
  });

  test("two charts under one parent keep their helpers apart, whichever kubewright made them", async () => {
    const [one, other] = [customer(), customer()];
    const parent = scratch({
      "Chart.yaml": "apiVersion: v2\nname: parent\nversion: 1.0.0\n",
      "charts/a/Chart.yaml": "apiVersion: v2\nname: a\nversion: 1.0.0\n",
      "charts/a/templates/_kubewright.tpl": '{{- define "kubewright.image" }}{{ fail "It is from 0.2.0." }}{{ end }}',
    });
    for (const it of [one, other]) await writeChart(await it.release("1.0.0"), join(parent, "charts", it.name));
    await one.ship(parent);
    await writeChart(await other.release("2.0.0", WIDER), join(parent, "charts", other.name));
    await one.ship(parent);
    expect([await one.fields(), await other.fields()]).toEqual([["size"], ["keepDays", "size"]]);
  });

  test("an upgrade that drops a version in which resources may be stored changes nothing", async () => {
    const it = customer();
    const withVersions = (flags) => (whole) => {
      const versions = Object.entries(flags).map(([name, isUsed]) => ({
        ...whole.spec.versions[0],
        name,
        served: isUsed,
        storage: isUsed,
      }));
      return { ...whole, spec: { ...whole.spec, versions } };
    };
    await it.ship(await it.chartOf("1.0.0", WIDER, withVersions({ v0: true })));
    await it.ship(await it.chartOf("2.0.0", WIDER, withVersions({ v0: false, v1: true })));
    const { stderr } = await it.run("upgrade", [await it.chartOf("3.0.0", WIDER)], { replicaCount: 1 });
    expect((await it.deployment()).spec.replicas).toBe(2);
    expect(stderr).toMatch(/lacks v0.*kubewright migrate/);
  });

  test("no way back leaves a resource with a finalizer that nothing removes", async () => {
    const it = customer();
    const older = await it.chartOf("1.0.0");
    await it.ship(older, { replicaCount: 1 });
    const project = await it.release("2.0.0");
    const [first] = project.controllers;
    const controller = defineController(it.Jar, { name: "jar", finalizer: FINALIZER, reconcile() {}, finalize() {} });
    await it.ship(await writeChart({ ...project, controllers: [{ ...first, controller }] }), { replicaCount: 2 });
    await it.store({ metadata: { finalizers: [FINALIZER] } });

    expect((await it.run("upgrade", [older], { replicaCount: 1 })).stderr).toContain(`Jar ${it.namespace}/a`);
    await it.isGuarded();
    expect((await it.run("rollback", ["1"])).stderr).toContain(GAINED);
    expect((await it.deployment()).spec.replicas).toBe(2);
    await cluster.client.apply(it.Jar, { metadata: it.ref });
    await it.ship(older, { replicaCount: 1 });
  });

  // The first two give the same chart, so each major of Helm takes one.
  test.each([
    program === "helm" ? ["a project with no CRD", { crds: [] }, {}, {}] : ["--no-crds", {}, { withCrds: false }, {}],
    ["crds.install: false", {}, {}, { crds: { install: false } }],
  ])(
    "with %s too, no way back strands a finalizer, and an uninstall leaves no guard",
    async (_, config, flags, more) => {
      const it = customer();
      const project = await it.release("1.0.0");
      const chartWith = (options) => {
        const controller = defineController(ConfigMap, { name: "jar", reconcile() {}, ...options });
        const controllers = [{ ...project.controllers[0], controller }];
        return writeChart({ ...project, config: { ...project.config, ...config }, controllers }, scratch(), flags);
      };
      const [older, finalizer] = [await chartWith({}), `example.com/${it.name}`];
      await it.ship(older, { ...more, replicaCount: 1 });
      await it.ship(await chartWith({ finalizer, finalize() {} }), { ...more, replicaCount: 2 });
      await cluster.client.apply(ConfigMap, { metadata: { ...it.ref, finalizers: [finalizer] } });

      expect((await it.run("upgrade", [older], more)).stderr).toContain(`ConfigMap ${it.namespace}/a`);
      await it.isGuarded();
      expect((await it.run("rollback", ["1"])).stderr).toContain(GAINED);
      expect((await it.deployment()).spec.replicas).toBe(2);
      await cluster.client.apply(ConfigMap, { metadata: it.ref });
      await it.ship(older, { ...more, ...STOPPED });
      await it.must("uninstall");
      const labelSelector = `app.kubernetes.io/part-of=${it.name}`;
      expect((await cluster.client.list(ValidatingWebhookConfiguration, { labelSelector })).items).toEqual([]);
    },
  );

  test("installations of one chart for different namespaces do not stand in each other's way", async () => {
    const it = customer();
    const project = await it.release("1.0.0");
    const finalizer = `example.com/${it.name}`;
    const [older, newer] = await Promise.all(
      [{}, { finalizer, finalize() {} }].map((options) => {
        const controller = defineController(ConfigMap, { name: "jar", reconcile() {}, ...options });
        return writeChart({ ...project, controllers: [{ ...project.controllers[0], controller }] });
      }),
    );
    async function ship(tenant, chart, watched = tenant) {
      const namespace = `${it.name}-${tenant}`;
      const values = {
        watchNamespaces: [`${it.name}-${watched}`],
        protectRoles: false,
        crds: { install: tenant === "a" },
      };
      const place = ["--namespace", namespace, "--create-namespace", "--kubeconfig", cluster.kubeconfig];
      const args = ["upgrade", "--install", it.name, chart, "--disable-openapi-validation", ...place];
      return (await helm(args, values, program)).stderr;
    }
    expect(await ship("a", newer)).toBe("");
    expect(await ship("b", newer)).toBe("");
    const metadata = { name: "held", namespace: `${it.name}-b`, finalizers: [finalizer] };
    await cluster.client.create(ConfigMap, { metadata });
    expect(await ship("c", older)).toBe("");
    const { metadata: guard } = await cluster.client.get(ValidatingWebhookConfiguration, {
      name: `${it.name}-finalizers.${it.name}-c`,
    });
    expect(guard.labels).not.toHaveProperty(["kubewright.dev/additions"]);
    expect(await ship("a", older)).toBe("");
    expect(await ship("b", older, "elsewhere")).toContain(`ConfigMap ${it.name}-b/held`);
  });

  test("no two rollbacks lead to a revision that has dropped a finalizer which a resource holds", async () => {
    const it = customer();
    const project = await it.release("1.0.0");
    const [first] = project.controllers;
    const controller = defineController(it.Jar, { name: "jar", finalizer: FINALIZER, reconcile() {}, finalize() {} });
    const older = await writeChart({ ...project, controllers: [{ ...first, controller }] });
    await it.ship(older, { replicaCount: 1 });
    await it.ship(await it.chartOf("2.0.0"), { replicaCount: 2 });
    if ((await it.run("rollback", ["1"])).code !== 0) await it.ship(older, { replicaCount: 1 });
    await it.store({ metadata: { finalizers: [FINALIZER] } });

    // Helm 3 takes a failed revision for the present one, so each try starts from the one before.
    for (let tries = 0; tries < 3; tries++) expect.soft((await it.run("rollback", ["2"])).stderr).toContain(GAINED);
    expect((await it.deployment()).spec.replicas).toBe(1);
  });

  test("no way back leaves the resources of a new kind without their conversion", async () => {
    const it = customer();
    const older = await it.chartOf("1.0.0");
    await it.ship(older, { replicaCount: 1 });
    const Lid = { ...it.Jar, kind: "Lid", plural: "lids" };
    const lid = crd({ kind: "Lid", group: groupOf(Lid), spec: object({ size: integer }) });
    writeFiles(it.root, { "crds/lid.json": JSON.stringify(converted(lid)) });
    await it.ship(await it.chartOf("2.0.0"), { replicaCount: 2 });
    await expect.poll(() => cluster.client.create(Lid, { metadata: it.ref })).toBeDefined();

    expect((await it.run("upgrade", [older], { replicaCount: 1 })).stderr).toContain(`Lid ${it.namespace}/a`);
    await it.isGuarded();
    expect((await it.run("rollback", ["1"])).stderr).toContain(GAINED);
    expect((await it.deployment()).spec.replicas).toBe(2);
    await cluster.client.delete(Lid, it.ref);
    await it.ship(older, { replicaCount: 1 });
    await cluster.client.delete(CustomResourceDefinition, lid.metadata);
  });

  test("kubewright uninstall removes what Helm has kept", async () => {
    const it = customer();
    await it.ship(await it.chartOf("1.0.0"), STOPPED);
    const uninstall = () =>
      kubewright(it.root, ["uninstall", "--kubeconfig", cluster.kubeconfig, "--context", "kubewright"]);
    expect((await uninstall()).stderr).toContain("helm uninstall");
    await it.must("uninstall");
    expect((await uninstall()).stdout).toMatch(/^Deleted CustomResourceDefinition.*\nDeleted Validating.*-crds\n/);
  });

  test("a CRD that the server stores otherwise than it was written has gained nothing", async () => {
    const it = customer();
    const fields = {
      on: { type: "object", properties: {}, nullable: false, "x-kubernetes-embedded-resource": false },
      y: { type: "object", additionalProperties: null, required: [] },
      any: { type: "object", additionalProperties: true, description: "" },
      large: { type: "integer", maximum: 1e18 },
    };
    const chart = await it.chartOf("1.0.0", fields);
    await it.ship(chart);
    await it.ship(chart, { replicaCount: 1 });
    expect((await it.deployment()).metadata.labels).not.toHaveProperty(["kubewright.dev/additions"]);
    await it.must("rollback", ["1"]);
  });

  test("after a rollback to a revision with no guard, as 0.2.0 made them, there is a way forward", async () => {
    const it = customer();
    const [unguarded, guarded] = [await it.chartOf("1.0.0"), await it.chartOf("2.0.0")];
    fs.rmSync(join(unguarded, "templates/crds/guard.yaml"));
    await it.ship(unguarded, { replicaCount: 1 });
    await it.ship(guarded);
    await it.must("rollback", ["1"]);
    // Helm 3 takes over no object in a rollback, and the guard was kept.
    expect((await it.run("rollback", ["2"])).code).toBe(program === "helm3" ? 1 : 0);
    await it.ship(guarded, { replicaCount: 3 });
    expect((await it.deployment()).spec.replicas).toBe(3);
  });

  function push(it, digit) {
    const jar = {
      image: `localhost/${it.name}/jar@sha256:${digit.repeat(64)}`,
      configured: `localhost/${it.name}/jar:latest`,
    };
    writeFiles(it.root, { ".kubewright/images.json": JSON.stringify({ jar }) });
  }
  const imageOf = async (it) => (await it.deployment()).spec.template.spec.containers[0].image;

  test("reused values run the new chart's image, with its first webhook", async () => {
    const it = customer({ validates: true });
    push(it, "1");
    await it.ship(await it.chartOf("1.0.0"), { replicaCount: 5 });
    push(it, "2");
    writeFiles(it.root, { "src/webhooks/pod.ts": ADMISSION });
    await it.must("upgrade", [await it.chartOf("2.0.0"), "--reuse-values"]);
    expect(await imageOf(it)).toMatch(/@sha256:2{64}$/);
    expect((await it.deployment()).spec.replicas).toBe(5);
  });

  test("reused values of a chart that kept its images in them are refused, with the flag that works", async () => {
    const it = customer();
    push(it, "1");
    const chart = await it.chartOf("1.0.0");
    const file = join(chart, "values.yaml");
    const [{ valuesVersion: _a, webhooks: _b, protectRoles: _c, ...values }] = parseObjects(
      `kind: A\napiVersion: v1\n${fs.readFileSync(file, "utf8")}`,
      file,
    );
    const image = { ...values.image, defaultTag: "latest", digests: { jar: `sha256:${"1".repeat(64)}` } };
    const metrics = { ...values.metrics, labels: undefined };
    fs.writeFileSync(file, formatObjects([{ ...values, kind: undefined, apiVersion: undefined, image, metrics }]));
    await it.ship(chart, { replicaCount: 5, metrics: { secure: true } });
    push(it, "2");
    const newer = await it.chartOf("2.0.0");
    expect((await it.run("upgrade", [newer, "--reuse-values"])).stderr).toContain("--reset-then-reuse-values");
    await it.must("upgrade", [newer, "--reset-then-reuse-values"]);
    expect(await imageOf(it)).toMatch(/@sha256:2{64}$/);
    expect((await it.deployment()).spec.replicas).toBe(5);
  });

  const noisy = (count) =>
    Object.fromEntries(
      Array.from({ length: count }, (_, index) => [
        `f${index}`,
        { type: "string", description: createHash("sha512").update(`${index}`).digest("base64") },
      ]),
    );

  test("the largest CRDs that a chart takes can be installed and upgraded, and larger ones are refused with the fix", async () => {
    const it = customer();
    await expect(it.chartOf("1.0.0", noisy(10_500))).rejects.toThrow(/Helm's 1 MiB.*--no-crds/);
    await it.ship(await it.chartOf("1.0.0", noisy(9000)), { replicaCount: 0 });
    await cluster.client.delete(CustomResourceDefinition, { name: it.crdName });
  });

  test("an uninstall names the resources that hold our finalizer, and stops the controllers first once they are gone", async () => {
    const it = customer({ controller: `finalizer: "${FINALIZER}", reconcile() {}, finalize() {}` });
    const project = await it.release("1.0.0");
    const chart = await writeChart(project);
    await it.ship(chart, { watchNamespaces: [it.namespace], protectRoles: false });
    await it.store({ metadata: { finalizers: [FINALIZER] } });
    const uninstall = () => Promise.all([it.run("uninstall"), runHookPod(cluster, project, it.namespace)]);

    const [refused, hook] = await uninstall();
    expect(refused.code).toBe(1);
    expect(hook.stderr).toContain(`Jar ${it.namespace}/a`);
    expect((await it.deployment()).spec.replicas).toBe(2);
    await it.must("rollback", ["1"]);
    await it.must("upgrade", [chart]);

    await cluster.client.apply(it.Jar, { metadata: it.ref });
    const marker = { ...it.ref, labels: { [MARKER]: markerLabel({ name: "jar", kind: it.Jar }) } };
    await cluster.client.apply(ControllerRevision, {
      metadata: { ...marker, finalizers: [MARKER] },
      data: {},
      revision: 0,
    });
    expect((await uninstall())[1].stderr).toContain(`kubectl patch controllerrevision -n ${it.namespace} a`);

    await cluster.client.apply(ControllerRevision, { metadata: marker, data: {}, revision: 0 });
    expect(await uninstall()).toMatchObject([{ code: 0 }, { code: 0 }]);
    expect(await it.deployment()).toBeUndefined();
    const { items } = await cluster.client.list(ServiceAccount, {
      labelSelector: `app.kubernetes.io/part-of=${it.name}`,
    });
    expect(items).toEqual([]);
  });
});
