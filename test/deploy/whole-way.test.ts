import { spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import fs from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { findCondition } from "kubewright";
import { ConfigMap, CoreEvent, Deployment, Lease } from "kubewright/kinds";
import { startTestCluster } from "kubewright/testing";
import { expect, onTestFinished, test } from "vitest";
import { freePort } from "../../tooling/control-plane/control-plane.js";
import { requestToken } from "../../tooling/control-plane/service-account.js";
import { kubectl, unique } from "../support/cluster.js";
import { CLI, exec, kubewright, mustExec, scratch, writeFiles } from "../support/files.js";
import { lacks } from "../support/images.js";
import { readiness, routeToLoopback } from "../support/webhook-replicas.js";
import { twoVersionCrd, WEBHOOK_FILES } from "../support/webhook-project.js";

const CONTROLLER = `import { defineController } from "kubewright";
import { ConfigMap } from "kubewright/kinds";
import { WebApp } from "../generated/example.kubewright.dev/v1/index.js";

export default defineController(WebApp, {
  owns: [ConfigMap],
  readyCondition: "Ready",
  finalizer: "example.kubewright.dev/cleanup",
  async reconcile(_, ctx) {
    await ctx.apply(ConfigMap, { data: { uid: String(process.getuid?.()) } });
    ctx.event("Normal", "Applied", "applied");
  },
  finalize: (_, ctx) => ctx.log.info("finalized"),
});`;

const UID = 1_000_000_000 + randomInt(1_000_000);

function background(program, args, options) {
  const child = spawn(program, args, options);
  const running = { output: "", exited: new Promise((resolve) => child.on("close", resolve)) };
  for (const stream of [child.stdout, child.stderr]) {
    stream.on("data", (chunk) => {
      running.output += chunk;
    });
  }
  onTestFinished(() => void child.kill("SIGKILL"));
  return running;
}

async function startRegistry(folder) {
  const host = `127.0.0.1:${await freePort()}`;
  const config = {
    version: "0.1",
    http: { addr: host },
    storage: { filesystem: { rootdirectory: `${folder}/registry` } },
    auth: { htpasswd: { realm: "test", path: `${folder}/htpasswd` } },
  };
  writeFiles(folder, {
    htpasswd: await mustExec("htpasswd", ["-Bbn", "me", "secret"]),
    "registry.yml": JSON.stringify(config),
    "docker/config.json": JSON.stringify({ auths: { [host]: { auth: btoa("me:secret") } } }),
  });
  background("docker-registry", ["serve", `${folder}/registry.yml`]);
  await expect.poll(async () => (await fetch(`http://${host}/v2/`)).status).toBe(401);
  return host;
}

/** Pushes an image of this machine's Node and its libraries. */
async function pushBase(folder, reference) {
  const buildah = (...args) =>
    mustExec("buildah", [
      "--storage-driver",
      "vfs",
      "--root",
      `${folder}/buildah`,
      "--runroot",
      `${folder}/buildah-run`,
      ...args,
    ]);
  const libraries = (await mustExec("ldd", [process.execPath])).match(/\/\S+/g);
  for (const from of [process.execPath, ...libraries]) {
    // Some builds of Node find their libraries relative to the binary.
    const to = join(folder, "rootfs", from.replace(`${dirname(process.execPath)}/`, "/nodejs/bin/"));
    fs.mkdirSync(dirname(to), { recursive: true });
    fs.copyFileSync(from, to);
  }
  // As in distroless, only its own user can enter the working directory.
  fs.mkdirSync(`${folder}/rootfs/home/nonroot`, { recursive: true });
  fs.chmodSync(`${folder}/rootfs/home/nonroot`, 0o700);
  const container = (await buildah("from", "scratch")).trim();
  await buildah("copy", container, `${folder}/rootfs`, "/");
  const settings = ["--entrypoint", '["/nodejs/bin/node"]', "--user", "nonroot", "--workingdir", "/home/nonroot"];
  await buildah("config", ...settings, container);
  await buildah(
    "commit",
    "--format",
    "docker",
    "--tls-verify=false",
    "--creds",
    "me:secret",
    container,
    `docker://${reference}`,
  );
}

/** Pulls a Deployment's image and runs it as its pod would run, on this machine's loopback. */
async function runPod(folder, cluster, { metadata, spec: { template } }) {
  const [{ image, env }] = template.spec.containers;
  const home = join(folder, metadata.name);
  const { server, tls } = cluster.controlPlane.endpoint;
  const token = await requestToken(cluster.client, {
    name: template.spec.serviceAccountName,
    namespace: metadata.namespace,
  });
  writeFiles(home, { "account/token": token, "account/ca.crt": tls.ca, "account/namespace": metadata.namespace });
  await mustExec("skopeo", [
    "--insecure-policy",
    "copy",
    "--src-tls-verify=false",
    "--src-creds",
    "me:secret",
    `docker://${image}`,
    `oci:${home}/image:x`,
  ]);
  await mustExec("umoci", ["unpack", "--image", `${home}/image:x`, `${home}/bundle`]);
  fs.chmodSync(`${home}/bundle`, 0o755);

  const port = await freePort();
  const config = JSON.parse(fs.readFileSync(`${home}/bundle/config.json`, "utf8"));
  const variables = {
    ...Object.fromEntries(env.map(({ name, value }) => [name, value])),
    KUBERNETES_SERVICE_HOST: "127.0.0.1",
    KUBERNETES_SERVICE_PORT: new URL(server).port,
  };
  config.root.readonly = true;
  expect(config.process).toMatchObject({ user: { uid: 65532 }, cwd: "/app" });
  // As OpenShift runs it.
  config.process.user = { uid: UID, gid: 0 };
  Object.assign(config.process, { terminal: false, capabilities: {}, noNewPrivileges: true, rlimits: [] });
  config.process.args.push("--port", `${port}`, "--host", "127.0.0.1", "--grace-period-ms", "2000");
  config.process.env.push(...Object.entries(variables).map((pair) => pair.join("=")));
  config.linux.namespaces = config.linux.namespaces.filter(({ type }) => type !== "network");
  config.mounts = config.mounts.filter(({ destination }) => !destination.startsWith("/sys"));
  config.mounts.push({
    source: `${home}/account`,
    destination: "/var/run/secrets/kubernetes.io/serviceaccount",
    type: "bind",
    options: ["bind", "ro"],
  });
  writeFiles(home, { "bundle/config.json": JSON.stringify(config) });

  const runc = ["--root", `${folder}/runc`];
  const id = unique("kubewright");
  const pod = background("runc", [...runc, "run", "--bundle", `${home}/bundle`, id]);
  onTestFinished(() => exec("runc", [...runc, "delete", "--force", id]));
  await expect.poll(() => pod.output, { timeout: 60_000 }).toMatch(/"Leading"|"webhookPort"/);
  await expect.poll(() => readiness({ port })).toBe("ok\n");
  return Object.assign(pod, { terminate: () => mustExec("runc", [...runc, "kill", id, "TERM"]) });
}

test.skipIf(lacks("docker-registry", "htpasswd", "buildah", "skopeo", "umoci", "runc"))(
  "from two CRDs and their webhooks to three running images",
  { timeout: 400_000 },
  async () => {
    const folder = fs.mkdtempSync(join(tmpdir(), "kubewright-test-"));
    fs.chmodSync(folder, 0o755);
    onTestFinished(() => fs.rmSync(folder, { recursive: true, force: true }));
    const host = await startRegistry(folder);
    await pushBase(folder, `${host}/base:node`);

    const root = join(scratch(), "shop");
    const webhookPort = await freePort();
    writeFiles(root, {
      ...WEBHOOK_FILES,
      "crds/tenant.yaml": fs.readFileSync("crds/tenant.yaml"),
      "crds/webapp.json": JSON.stringify(twoVersionCrd()),
    });
    await mustExec(process.execPath, [CLI, "generate", "crds"], { cwd: root });
    writeFiles(root, {
      "src/controllers/webapp.ts": CONTROLLER,
      "kubewright.config.ts": `export default { name: "shop", crds: ["crds"], webhooks: { port: ${webhookPort} } };`,
    });
    const push = (DOCKER_CONFIG) =>
      kubewright(root, ["build", "--base", `${host}/base:node`, "--push", `${host}/shop`], { env: { DOCKER_CONFIG } });
    expect(await push(folder)).toMatchObject({ code: 1, stderr: expect.stringContaining(`docker login ${host}`) });
    const pushed = await push(`${folder}/docker`);
    expect(pushed.stdout.match(/\(.*\)/g), pushed.stderr).toEqual(Array(3).fill("(2 blobs sent, 1 already there)"));

    const cluster = await startTestCluster();
    onTestFinished(() => cluster.stop());
    const { client } = cluster;
    const { stdout: input } = await kubewright(root, ["manifests"]);
    expect(await kubectl(["apply", "--server-side", "-f", "-"], { input }, cluster.kubeconfig)).toMatchObject({
      code: 0,
    });
    const { items: deployments } = await client.list(Deployment, { namespace: "shop-system" });
    expect(deployments.map(({ spec }) => spec.template.spec.containers[0].image)).toEqual(
      pushed.stdout.match(/\S+@sha256:\w+/g),
    );
    await routeToLoopback(client, { name: "shop-webhooks", namespace: "shop-system" });
    const [tenants, webapps, webhooks] = await Promise.all(deployments.map((it) => runPod(folder, cluster, it)));

    // The API server learns of the CA a moment after the replica is ready.
    await expect
      .poll(() => kubectl(["apply", "-f", join(root, "samples")], {}, cluster.kubeconfig))
      .toMatchObject({ code: 0, stderr: "Warning: There is no such ConfigMap yet.\n" });
    const kind = (name, scope) => ({
      apiVersion: "example.kubewright.dev/v1",
      kind: name,
      plural: `${name.toLowerCase()}s`,
      scope,
    });
    const [WebApp, Tenant, sample] = [kind("WebApp", "Namespaced"), kind("Tenant", "Cluster"), { name: "sample" }];
    for (const it of [WebApp, Tenant]) {
      await expect.poll(async () => findCondition(await client.get(it, sample), "Ready")?.status).toBe("True");
    }
    expect(await client.get(ConfigMap, sample)).toMatchObject({
      data: { uid: `${UID}` },
      metadata: { ownerReferences: [{ blockOwnerDeletion: true }] },
    });
    await expect
      .poll(async () => (await client.list(CoreEvent, { fieldSelector: "reason=Applied" })).items)
      .toHaveLength(1);
    expect(await client.get({ ...WebApp, apiVersion: "example.kubewright.dev/v2" }, sample)).toMatchObject({
      metadata: { labels: { tier: "web" } },
      spec: { instances: 1 },
    });
    await client.delete(WebApp, sample);
    await expect.poll(() => client.get(WebApp, sample)).toBeUndefined();
    await expect.poll(() => webapps.output).toContain('"finalized"');

    for (const pod of [tenants, webapps, webhooks]) await pod.terminate();
    expect([await tenants.exited, await webapps.exited]).toEqual([0, 0]);
    expect(await webhooks.exited).toBe(0);
    expect(webapps.output + tenants.output + webhooks.output).not.toMatch(/"level":"error"/);
    expect(
      (await client.list(Lease, { namespace: "shop-system" })).items.map(({ spec }) => spec.holderIdentity),
    ).toEqual(["", ""]);
  },
);
