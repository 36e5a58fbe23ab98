import { once } from "node:events";
import fs from "node:fs";
import https from "node:https";
import { dirname, join } from "node:path";
import { findCondition } from "kubewright";
import {
  ClusterRole,
  ClusterRoleBinding,
  CustomResourceDefinition,
  Deployment,
  Namespace,
  Role,
  ServiceAccount,
} from "kubewright/kinds";
import { startTestCluster } from "kubewright/testing";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { bundleUnit } from "../../cli/deploy/bundle/bundle.js";
import { unitsOf } from "../../cli/deploy/units.js";
import { loadProject } from "../../generator/project/project.js";
import { findManifestFiles, readObjects } from "../../tooling/manifest/files.js";
import { freePort } from "../../tooling/control-plane/control-plane.js";
import { requestToken } from "../../tooling/control-plane/service-account.js";
import { kubectl, podEnvironment } from "../support/cluster.js";
import { scratch, writeFiles } from "../support/files.js";
import { helm, runHookPod, writeChart } from "../support/helm.js";
import { lacks } from "../support/images.js";
import { startNode } from "../support/processes.js";
import { readiness, routeToLoopback } from "../support/webhook-replicas.js";
import { isServerBefore } from "../support/server-version.js";

/** The install has checked the same objects against the server's OpenAPI, which is half of Helm's work. */
const CHECKED_AT_INSTALL = ["--disable-openapi-validation"];
const protectRoles = !isServerBefore("1.30");

describe.skipIf(lacks("helm"))("against a real API server", () => {
  let cluster;
  beforeAll(async () => {
    cluster = await startTestCluster({ apiServerFlags: ["--enable-priority-and-fairness=false"] });
  });
  afterAll(() => cluster.stop());

  async function mustHelm(args, values) {
    const { code, stderr } = await helm([...args, "--kubeconfig", cluster.kubeconfig], values);
    expect(code, stderr).toBe(0);
  }

  /** The example, with a copy of its CRDs that the test may change. */
  async function example(name, settings = {}) {
    const project = await loadProject(`examples/${name}`);
    const files = await findManifestFiles((project.config.crds ?? []).map((path) => join(project.root, path)));
    const crds = (await Promise.all(files.map((file) => readObjects(file)))).flat();
    const file = join(scratch({ "crds.json": JSON.stringify(crds) }), "crds.json");
    const config = { ...project.config, crds: [file], webhooks: { port: await freePort() }, ...settings };
    const addShortName = (shortName) => {
      const changed = crds.map((it, index) => ({
        ...it,
        spec: { ...it.spec, names: { ...it.spec.names, shortNames: [`${shortName}${index}`] } },
      }));
      fs.writeFileSync(file, JSON.stringify(changed));
    };
    return { project: { ...project, config }, crds, addShortName };
  }

  /** Runs a Deployment's bundle with the token and the variables that its pod would have. */
  async function runPod(project, unitName, deployment, flags = []) {
    const { spec } = (await cluster.client.get(Deployment, deployment)).spec.template;
    const { namespace } = deployment;
    const token = await requestToken(cluster.client, { name: spec.serviceAccountName, namespace });
    const bundle = join(scratch(), "operator.mjs");
    writeFiles(
      dirname(bundle),
      Object.fromEntries(
        await bundleUnit(
          project,
          unitsOf(project).find(({ name }) => name === unitName),
        ),
      ),
    );
    const variables = Object.fromEntries(spec.containers[0].env.map(({ name, value = "" }) => [name, value]));
    const env = { ...podEnvironment({ ...cluster.controlPlane.endpoint, token, namespace }), ...variables };
    const port = await freePort();
    const pod = startNode([bundle, "--port", `${port}`, "--host", "127.0.0.1", "--grace-period-ms", "0", ...flags], {
      env,
    });
    await expect.poll(async () => `${await readiness({ port })}${pod.output}`).toMatch(/^ok\n/);
    return Object.assign(pod, { port, variables });
  }

  const cases = ["webapp", "tenant", "database", "postgres", "reloader", "bundle"].flatMap((name) => [
    [name, "cluster-wide"],
    [name, "in one namespace"],
  ]);

  test.each(cases)("the chart of %s is linted, installed %s, upgraded and uninstalled", async (name, reach) => {
    const { client } = cluster;
    const { project, crds, addShortName } = await example(name);
    const [namespace, isLimited] = [`${name}-system`, reach !== "cluster-wide"];
    const values = { watchNamespaces: isLimited ? [namespace] : [], protectRoles };
    const chart = await writeChart(project);
    await mustHelm(["lint", "--strict", chart], values);
    await mustHelm(["install", name, chart, "--namespace", namespace, "--create-namespace"], values);
    const labelSelector = `app.kubernetes.io/part-of=${name}`;
    const rulesIn = async (kind) =>
      (await client.list(kind, { labelSelector })).items.flatMap(({ rules }) => rules ?? []);
    const isForEvents = ({ resources }) => resources.includes("events");
    // A cluster-scoped kind's Events go to the namespace default, whatever is watched.
    expect((await rulesIn(ClusterRole)).some(isForEvents)).toBe(!isLimited && name !== "tenant");
    expect((await rulesIn(Role)).some(isForEvents)).toBe(isLimited || name === "tenant");

    if (project.webhooks.length > 0) {
      await routeToLoopback(client, { name: `${name}-webhooks`, namespace });
      await runPod(project, "webhooks", { name: `${name}-webhooks`, namespace });
    }
    const samples = (...verb) =>
      kubectl([...verb, "-n", namespace, "-f", `examples/${name}/samples`], {}, cluster.kubeconfig);
    if (crds.length > 0) await expect.poll(() => samples("apply")).toMatchObject({ code: 0 });

    const shortName = `${name}${isLimited ? "b" : "a"}`;
    addShortName(shortName);
    await mustHelm(
      ["upgrade", name, await writeChart(project, chart), "--namespace", namespace, ...CHECKED_AT_INSTALL],
      values,
    );
    const uninstall = async () => {
      const args = ["uninstall", name, "--namespace", namespace, "--kubeconfig", cluster.kubeconfig];
      return (await Promise.all([helm(args), runHookPod(cluster, project, namespace)])).map(({ code }) => code);
    };
    const isConverted = name === "database";
    if (isConverted) {
      expect(await uninstall()).toEqual([1, 1]);
      await samples("delete");
    }
    expect(await uninstall()).toEqual([0, 0]);

    for (const [index, { metadata }] of crds.entries()) {
      expect((await client.get(CustomResourceDefinition, metadata)).spec.names.shortNames).toEqual([
        `${shortName}${index}`,
      ]);
    }
    if (crds.length > 0 && !isConverted) expect(await samples("get")).toMatchObject({ code: 0 });
    expect((await client.get(Namespace, { name: namespace })).status.phase).toBe("Active");
    expect((await client.list(Deployment, { labelSelector })).items).toEqual([]);
  });

  test("the operator runs with what the chart gave it, and its secure metrics need a token with the right", async () => {
    const { client } = cluster;
    const namespace = "webapp-system";
    const { project } = await example("webapp", { userRoles: true });
    const values = { watchNamespaces: [namespace], protectRoles, metrics: { secure: true } };
    await mustHelm(
      ["install", "webapp", await writeChart(project), "--namespace", namespace, "--create-namespace"],
      values,
    );
    const securePort = await freePort();
    const pod = await runPod(project, "webapp", { name: "webapp", namespace }, [
      "--secure-metrics-port",
      `${securePort}`,
    ]);
    expect(pod.variables).toMatchObject({ KUBEWRIGHT_NAMESPACES: namespace, KUBEWRIGHT_SECURE_METRICS_PORT: "8443" });
    await kubectl(["apply", "-n", namespace, "-f", "examples/webapp/samples"], {}, cluster.kubeconfig);
    const WebApp = project.controllers[0].controller.kind;
    await expect
      .poll(async () => findCondition(await client.get(WebApp, { name: "shop", namespace }), "Ready")?.reason)
      .toBe("RollingOut");

    const scrape = async (token) => {
      const headers = token ? { authorization: `Bearer ${token}` } : {};
      const request = https.get({
        host: "127.0.0.1",
        port: securePort,
        path: "/metrics",
        headers,
        rejectUnauthorized: false,
      });
      const [reply] = await once(request, "response");
      return `${reply.statusCode} ${(await reply.toArray()).join("")}`;
    };
    const account = { name: "prometheus", namespace };
    const bind = (role) =>
      client.apply(ClusterRoleBinding, {
        metadata: { name: `test-${role}` },
        roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: role },
        subjects: [{ kind: "ServiceAccount", ...account }],
      });
    await client.create(ServiceAccount, { metadata: account });
    const token = await requestToken(client, account);
    expect(await scrape()).toMatch(/^401/);
    expect(await scrape("made-up")).toMatch(/^401/);
    expect(await scrape(token)).toMatch(/^403/);
    await bind("webapp-metrics-reader");
    await expect.poll(() => scrape(token)).toMatch(/^200 [^]*controller_runtime_reconcile_total/);
    expect((await fetch(`http://127.0.0.1:${pod.port}/metrics`)).status).toBe(404);
    expect(pod.output).not.toMatch(/"level":"error"/);

    // No controller aggregates roles here, so ours are picked by the built-in role's own selector.
    const bindAggregated = async (name) => {
      const [labelSelector] = (await client.get(ClusterRole, { name })).aggregationRule.clusterRoleSelectors;
      const { items } = await client.list(ClusterRole, { labelSelector });
      for (const { metadata } of items.filter((it) => it.metadata.name.startsWith("webapp"))) await bind(metadata.name);
    };
    await bindAggregated("view");
    const may = async (verb) =>
      (
        await kubectl(
          ["auth", "can-i", verb, "webapps", "--as", `system:serviceaccount:${namespace}:prometheus`],
          {},
          cluster.kubeconfig,
        )
      ).stdout;
    await expect.poll(() => may("list")).toBe("yes\n");
    expect(await may("delete")).toBe("no\n");
    await bindAggregated("edit");
    await expect.poll(() => may("delete")).toBe("yes\n");
  });
});
