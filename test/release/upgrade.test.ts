// This code, in each release's own Dockerfile and under that release's RBAC, takes over what the release left in a cluster.
import fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { findCondition } from "kubewright";
import * as kinds from "kubewright/kinds";
import { startTestCluster } from "kubewright/testing";
import { expect, onTestFinished, test } from "vitest";
import { readObjects } from "../../runtime/manifest/files.js";
import { PodSimulator } from "../../runtime/testing/pods.js";
import { requestToken } from "../../runtime/testing/service-account.js";
import { podEnvironment } from "../support/cluster.js";
import { mustExec } from "../support/files.js";
import { merge } from "../support/operators.js";
import { startNode } from "../support/processes.js";

const { ConfigMap, Deployment, Job, Lease, Pod, Service } = kinds;
const WebApp = { apiVersion: "example.kubewright.dev/v1", kind: "WebApp", plural: "webapps", scope: "Namespaced" };
const namespace = "webapp-system";
const shop = { name: "shop" };

/** Does by hand what a builder would do with the release's Dockerfile, in a folder outside the checkout. */
async function build(release) {
  const folder = fs.mkdtempSync(join(tmpdir(), "kubewright-upgrade-"));
  onTestFinished(() => fs.rmSync(folder, { recursive: true, force: true }));
  const [cwd, bundle] = [join(folder, "app"), join(folder, "bundle")];
  fs.cpSync(`test/fixtures/releases/${release}`, cwd, { recursive: true });
  fs.copyFileSync("test/fixtures/upgrade/reloads.ts", join(cwd, "src/controllers/reloads.ts"));
  const [packed] = JSON.parse(await mustExec("npm", ["pack", "--json", "--ignore-scripts", "--pack-destination", cwd]));
  const env = { npm_config_prefer_offline: "true", npm_config_audit: "false" };
  await mustExec("npm", ["install", "--package-lock-only", `./${packed.filename}`], { cwd, env });
  const dockerfile = fs.readFileSync(join(cwd, "Dockerfile"), "utf8");
  for (const [, command] of dockerfile.matchAll(/^RUN (.*)$/gm)) {
    await mustExec("sh", ["-c", command.replace("/tmp/bundle", bundle)], { cwd, env });
  }
  if (fs.existsSync(bundle)) fs.cpSync(bundle, cwd, { recursive: true });
  const [, ...args] = JSON.parse(/^ENTRYPOINT (.*)$/m.exec(dockerfile)[1]);
  return { cwd, args: args.map((it) => it.replace(/^\/app/, cwd)) };
}

/** Everything is as recorded, field managers too, but for the uids and versions that the server gives. */
async function restore(client, recorded) {
  const uids = new Map();
  for (const original of recorded) {
    const object = JSON.parse(JSON.stringify(original), (_key, value) => uids.get(value) ?? value);
    const kind = kinds[object.kind] ?? WebApp;
    const { uid, resourceVersion: _version, managedFields, ...metadata } = object.metadata;
    const made = await client.create(kind, { ...object, metadata });
    if (uid) uids.set(uid, made.metadata.uid);
    if (kind === WebApp) {
      await client.patch(kind, metadata, { type: "merge", body: { status: object.status }, subresource: "status" });
    }
    if (managedFields) {
      const text = JSON.stringify(managedFields).replaceAll(/[0-9a-f-]{36}/g, (old) => uids.get(old) ?? old);
      await client.patch(kind, metadata, { type: "merge", body: { metadata: { managedFields: JSON.parse(text) } } });
    }
  }
}

test.each(fs.readdirSync("test/fixtures/releases"))("an upgrade from %s", { timeout: 300_000 }, async (release) => {
  const { cwd, args } = await build(release);
  const cluster = await startTestCluster({ crds: [join(cwd, "crds")] });
  const stopping = new AbortController();
  onTestFinished(async () => {
    stopping.abort();
    await cluster.stop();
  });
  const { client } = cluster;
  new PodSimulator(client, cluster.handle, "ready", () => true, stopping.signal);
  const recorded = await readObjects(`test/fixtures/upgrade/${release}.yaml`);
  await restore(client, recorded);
  const each = async (kind, read, where = "default") => {
    const { items } = await client.list(kind, { namespace: where });
    return Object.fromEntries(items.map((it) => [it.metadata.name, read(it)]));
  };
  await expect.poll(() => each(Deployment, ({ status }) => status.readyReplicas)).toEqual({ shop: 2, web: 1 });
  const pods = await each(Pod, ({ metadata }) => metadata.uid);
  const specs = await each(Deployment, ({ spec }) => spec);
  const service = await client.get(Service, shop);
  const savedCopies = async () =>
    (await client.list(ConfigMap, { labelSelector: "kubewright.dev/saved-workload" })).items;
  expect(await savedCopies()).toHaveLength(1);

  const operators = await Promise.all(
    ["webapp", "reloads"].map(async (only) => {
      const { metadata } = recorded.find((it) => it.kind === "ServiceAccount" && it.metadata.name.endsWith(only));
      const token = await requestToken(client, metadata);
      const env = { ...podEnvironment({ ...cluster.handle.endpoint, token, namespace }), KUBEWRIGHT_ONLY: only };
      return startNode([...args, "--port", "0", "--host", "127.0.0.1", "--log-level", "debug"], { cwd, env });
    }),
  );
  await Promise.all(operators.map((operator) => operator.prints(/"Ran"/)));

  expect(await each(Lease, ({ spec }) => spec.leaseTransitions, namespace)).toEqual({
    "kubewright-webapp": 1,
    "kubewright-reloads": 1,
  });
  await expect.poll(savedCopies).toEqual([]);
  expect(await each(Job, ({ spec }) => spec.template.spec.containers[0].image)).toEqual({ import: "importer:2" });
  expect(await each(Deployment, ({ spec }) => spec)).toEqual(specs);
  expect(await each(Pod, ({ metadata }) => metadata.uid)).toMatchObject(pods);
  expect(await client.get(Service, shop)).toMatchObject({
    metadata: { uid: service.metadata.uid },
    spec: service.spec,
  });
  const app = await client.get(WebApp, shop);
  expect(app.metadata.finalizers).toEqual(["example.kubewright.dev/cleanup"]);
  expect(findCondition(app, "Ready").status).toBe("True");

  // The old rights are enough for the rest of a resource's life.
  await client.delete(Service, shop);
  await expect.poll(() => client.get(Service, shop)).toBeDefined();
  await merge(client, ConfigMap, "shop-config", { data: { GREETING: "hi" } });
  await merge(client, ConfigMap, "source", { data: { LEVEL: "debug" } });
  for (const name of ["shop", "web"]) {
    await expect.poll(async () => (await client.get(Deployment, { name })).spec).not.toEqual(specs[name]);
  }
  await client.delete(WebApp, shop);
  await expect.poll(() => client.get(WebApp, shop)).toBeUndefined();
  for (const { output } of operators) {
    const others = output.split("\n").filter((line) => !line.includes("Leases cannot be listed"));
    expect(others).toHaveLength(output.split("\n").length - 1);
    expect(others.join("\n")).not.toMatch(/"level":"(warn|error)"|forbidden/i);
  }
});
