import fs from "node:fs";
import { join } from "node:path";
import { KubeConfig } from "@kubernetes/client-node";
import { createClient } from "kubewright";
import { Namespace } from "kubewright/kinds";
import { expect, onTestFinished, test } from "vitest";
import { CredentialCache } from "../../runtime/client/auth/credentials.js";
import { findCluster } from "../../runtime/client/auth/find-cluster.js";
import { sharedCluster } from "../../tooling/control-plane/cluster.js";
import { ManualClock } from "../support/clock.js";
import { scratch, writeFiles } from "../support/files.js";

const { endpoint } = sharedCluster();

function kubeconfig(user, { cluster, files } = {}) {
  const config = {
    clusters: [{ name: "c", cluster: { server: endpoint.server, "certificate-authority": "ca.crt", ...cluster } }],
    users: [{ name: "u", user }],
    contexts: [{ name: "x", context: { cluster: "c", user: "u", namespace: "mine" } }],
    "current-context": "x",
  };
  const folder = scratch({ config: JSON.stringify(config), "ca.crt": endpoint.tls.ca, ...files });
  return { folder, path: join(folder, "config") };
}

async function open(source, options) {
  const client = await createClient({ kubeconfig: source, ...options });
  onTestFinished(() => client.close());
  return Object.assign(client, {
    works: async () => (await client.get(Namespace, { name: "default" })).metadata.name === "default",
  });
}

test("a token, from a path or from a client-node KubeConfig", async () => {
  const { path } = kubeconfig({ token: endpoint.token });
  const loaded = new KubeConfig();
  loaded.loadFromFile(path);
  for (const client of [await open(path), await open(loaded)]) {
    expect([await client.works(), client.namespace]).toEqual([true, "mine"]);
  }
});

test("tls-server-name is what the certificate is checked against", async () => {
  const named = (name) => open(kubeconfig({ token: endpoint.token }, { cluster: { "tls-server-name": name } }).path);
  expect(await (await named("kubernetes.default.svc")).works()).toBe(true);
  await expect((await named("other.invalid")).works()).rejects.toThrow("other.invalid");
});

test("tokenFile is read, again on a 401, and again after a minute", async () => {
  const clock = new ManualClock();
  const { path, folder } = kubeconfig({ tokenFile: "token" }, { files: { token: "stale\n" } });
  const client = await open(path, { clock });
  await expect(client.works()).rejects.toMatchObject({ code: 401 });
  writeFiles(folder, { token: `${endpoint.token}\n` });
  clock.advance(1000);
  expect(await client.works()).toBe(true);
  writeFiles(folder, { token: "next" });
  expect(await client.works()).toBe(true);
  clock.advance(60_000);
  await expect(client.works()).rejects.toMatchObject({ code: 401 });
});

function plugin(body) {
  const script = `#!${process.execPath}\nconst fs = require("fs");\nfs.appendFileSync(__dirname + "/calls", ".");\n${body}`;
  const config = kubeconfig(
    { exec: { apiVersion: "client.authentication.k8s.io/v1", command: "./plugin.cjs" } },
    { files: { "plugin.cjs": script } },
  );
  fs.chmodSync(join(config.folder, "plugin.cjs"), 0o755);
  return { ...config, calls: () => fs.readFileSync(join(config.folder, "calls"), "utf8").length };
}

test("an exec plugin runs once for many requests, and once more after a 401", async () => {
  const { path, calls } = plugin(`
    const token = fs.readFileSync(__dirname + "/calls").length > 1 ? "${endpoint.token}" : "revoked";
    console.log(JSON.stringify({ ...JSON.parse(process.env.KUBERNETES_EXEC_INFO), status: { token, expirationTimestamp: "2999-01-01T00:00:00Z" } }));`);
  const client = await open(path);
  expect(await Promise.all(Array.from({ length: 30 }, client.works))).not.toContain(false);
  expect(calls()).toBe(2);
});

test("no error quotes a credential", async () => {
  await expect((await open(plugin('console.log("hunter2")').path)).works()).rejects.toThrow(
    /^(?!.*hunter2).*did not print an ExecCredential/s,
  );
  await expect(open(join(scratch({ config: "token: hunter2: x" }), "config"))).rejects.toThrow(
    /^(?!.*hunter2).*bad YAML on line 1/s,
  );
});

test("with no configuration there is a clear message and no default address", async () => {
  await expect(findCluster({}, { HOME: scratch() })).rejects.toThrow("No cluster is configured");
  await expect(findCluster({}, { KUBECONFIG: "/absent" })).rejects.toThrow(
    "KUBECONFIG is /absent, but no such file exists",
  );
  await expect(open(kubeconfig({}).path, { context: "y" })).rejects.toThrow('has no context "y". Its contexts: x.');
});

test("a load that hangs fails its requests, and the next request tries again", async () => {
  const clock = new ManualClock();
  const loads = [new Promise(() => undefined), Promise.resolve({ headers: {}, tls: {} })];
  const cache = new CredentialCache({ load: () => loads.shift() }, clock);
  const hanging = expect(cache.get()).rejects.toThrow("took over 180 s");
  clock.advance(180_000);
  await hanging;
  expect(await cache.get()).toEqual({ headers: {}, tls: {} });
});
