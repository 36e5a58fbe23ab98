import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import { join, resolve } from "node:path";
import {
  ClusterRoleBinding,
  ConfigMap,
  CoreEvent,
  CronJob,
  Deployment,
  Job,
  Lease,
  Pod,
  Role,
  RoleBinding,
  Secret,
  Service,
  ServiceAccount,
  StatefulSet,
} from "kubewright/kinds";
import { startTestCluster, withSandbox } from "kubewright/testing";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import databaseController from "../../examples/database/src/controllers/database.js";
import conversion from "../../examples/database/src/webhooks/database-conversion.js";
import { changeOf } from "../../cli/preview/changes.js";
import { SecretValues } from "../../tooling/simulation/secret-values.js";
import { controllerReference } from "../../runtime/resource/metadata.js";
import { kubeconfigFor } from "../../tooling/control-plane/endpoint.js";
import { requestToken } from "../../tooling/control-plane/service-account.js";
import { bundleSpec, configMap, grant, namespaceNamed, runBundles, toyKind } from "../support/bundles.js";
import { kubewright, readTree, scratch } from "../support/files.js";
import { Widget } from "../support/kinds.js";
import { deploymentSpec, jobSpec } from "../support/sandbox.js";

const USER = "system:serviceaccount:default:previewer";
const policy = {
  apiVersion: "audit.k8s.io/v1",
  kind: "Policy",
  rules: [{ level: "Request", users: [USER], omitStages: ["RequestReceived"] }],
};
const audit = scratch({ "policy.json": JSON.stringify(policy) });
const rbac = (kind, name) => ({ apiGroup: "rbac.authorization.k8s.io", kind, name });
let cluster;
let kubeconfig;

async function kubeconfigOf(account) {
  await cluster.client.create(ServiceAccount, { metadata: account });
  const token = await requestToken(cluster.client, account);
  return join(scratch({ config: kubeconfigFor({ ...cluster.controlPlane.endpoint, token }) }), "config");
}

beforeAll(async () => {
  cluster = await startTestCluster({
    crds: ["examples/database/crds", "test/fixtures/kinds/crds.yaml"],
    conversions: [conversion],
    apiServerFlags: [`--audit-policy-file=${audit}/policy.json`, `--audit-log-path=${audit}/log`],
  });
  const account = { name: "previewer", namespace: "default" };
  kubeconfig = await kubeconfigOf(account);
  const subjects = [{ kind: "ServiceAccount", ...account }];
  await cluster.client.create(ClusterRoleBinding, {
    metadata: { name: "previewer" },
    roleRef: rbac("ClusterRole", "cluster-admin"),
    subjects,
  });
});
afterAll(() => cluster.stop());

const inSandbox = (name, body, options) =>
  test(name, () => withSandbox(body, { cluster, timeoutMs: 120_000, ...options }));
const command = (root, { namespace }, args, config = kubeconfig) =>
  kubewright(root, [...args, "--context", "kubewright", "--kubeconfig", config, "--namespace", namespace]);
const ref = { name: "a" };

/** `options` is the text of a controller's options. */
function widgetProject(options) {
  const root = scratch({
    "kubewright.config.ts": 'export default { name: "shop" };',
    "src/controllers/widget.ts": `import { execFileSync } from "node:child_process";
      import { defineController } from "kubewright";
      import { ConfigMap, Deployment, Job, Namespace, Pod, Secret } from "kubewright/kinds";
      import { Widget } from ${JSON.stringify(resolve("test/support/kinds.ts"))};
      export default defineController(Widget, { readyCondition: "Ready", ${options} });`,
  });
  return { root, load: async () => (await import(join(root, "src/controllers/widget.ts"))).default };
}

inSandbox("a changed database operator makes just the changes that its preview showed", async (sandbox) => {
  const { client } = sandbox;
  const Database = databaseController.kind;
  const stop = await sandbox.run(databaseController);
  await sandbox.onExec(() => ({ stdout: "1" }));
  for (const name of ["one", "two"]) {
    await client.create(Database, { metadata: { name }, spec: { image: "engine", storage: "1Gi", instances: 1 } });
  }
  await sandbox.settle();
  await stop();
  const unchanged = await command("examples/database", sandbox, ["preview", "--exit-code"]);
  expect(unchanged).toMatchObject({ code: 0, stdout: "2 resources: no changes.\n", stderr: "" });

  const files = Object.entries(readTree("examples/database/src")).map(([path, text]) => [`src/${path}`, text]);
  const root = scratch({
    ...Object.fromEntries(files),
    "kubewright.config.ts": 'export default { name: "database" };',
  });
  const path = join(root, "src/controllers/database.ts");
  const edited = fs
    .readFileSync(path, "utf8")
    .replace("{ data: db.spec.parameters }", '{ data: { ...db.spec.parameters, added: "1" } }')
    .replace(
      "await ctx.apply(Service, primaryService(db));",
      "await ctx.apply(Secret, { metadata: { name: `${db.metadata.name}-tls` }, stringData: { key: 'hunter2-key' } });",
    )
    .replace("    return result;", "    await ctx.prune();\n    return result;");
  fs.writeFileSync(path, edited);
  const [text, json] = await Promise.all(
    [["--exit-code"], ["--format", "json"]].map((flags) => command(root, sandbox, ["preview", ...flags])),
  );
  expect(text.code).toBe(2);
  expect(text.stdout).toMatch(/^~ change 2 StatefulSets, which restart: \S+\/one, \S+\/two$/m);
  expect(text.stdout).toMatch(/^- DELETE 2 Services/m);
  expect(text.stdout).toMatch(/^Would wait:\n.*StatefulSet one/m);
  const { password } = (await client.get(Secret, { name: "one" })).data;
  for (const secret of [password, atob(password), "hunter2-key", btoa("hunter2-key")]) {
    expect(text.stdout + json.stdout).not.toContain(secret);
  }

  const children = async () => {
    const lists = await Promise.all(
      [ConfigMap, Secret, Service, StatefulSet].map((kind) => client.list(kind, { namespace: sandbox.namespace })),
    );
    return new Map(
      lists.flatMap(({ items }) => items).map(({ status, ...it }) => [`${it.kind} ${it.metadata.name}`, it]),
    );
  };
  const before = await children();
  await sandbox.run((await import(path)).default);
  await sandbox.settle();
  const after = await children();
  const entries = [...new Set([...before.keys(), ...after.keys()])].map((key) => ({
    live: before.get(key),
    now: after.get(key),
  }));
  const byKey = (changes) => Object.fromEntries(changes.map((it) => [`${it.kind} ${it.name}`, it]));
  const shown = JSON.parse(json.stdout).runs.flatMap(({ changes }) => changes);
  expect(byKey(shown.filter(({ kind }) => kind !== "Database"))).toEqual(
    byKey(entries.flatMap((entry) => changeOf(entry, new SecretValues()))),
  );
});

inSandbox(
  "later reads see earlier dry writes, a recreation stands out, and text from the cluster is only text",
  async (sandbox) => {
    const { client } = sandbox;
    const job = (image) => `await ctx.apply(Job, { spec: ${JSON.stringify(jobSpec(image))} }, { recreate: true });`;
    const stop = await sandbox.run(
      await widgetProject(`owns: [Job], async reconcile(_, ctx) { ${job("old")} }`).load(),
    );
    await client.create(Widget, { metadata: ref, spec: { text: "\u001b[2J\u009b\nforged" } });
    await client.create(Secret, { metadata: { name: "token" }, stringData: { token: "very-secret" } });
    await client.create(ConfigMap, { metadata: { name: "other" }, data: { n: "1" } });
    await client.create(ConfigMap, { metadata: { name: "stale", labels: { stale: "" } } });
    await client.apply(ConfigMap, { metadata: { name: "far", namespace: "default" }, data: { n: "far" } });
    await sandbox.settle();
    await stop();
    const { root } =
      widgetProject(`owns: [Job, ConfigMap], reads: [Secret], writes: [ConfigMap], pods: ["exec", "evict"],
    finalizer: "example.com/a", finalize() {},
    async reconcile({ spec, metadata: { namespace } }, ctx) {
      ${job("new")}
      const token = atob((await ctx.require(Secret, "token")).data.token);
      console.log(token);
      for (const stream of [process.stdout, process.stderr]) stream.write(token);
      for (const _ of "ab") await ctx.update(ConfigMap, "other", (it) => { it.data.n += "+"; });
      await ctx.client.deleteAll(ConfigMap, { namespace, labelSelector: "stale" });
      await ctx.client.create(ConfigMap, { metadata: { name: "made", namespace }, data: { url: "db://me:" + token + "@host" } });
      const { items } = await ctx.client.list(ConfigMap, { namespace });
      const far = await ctx.get(ConfigMap, { name: "far", namespace: "default" });
      const seen = [(await ctx.get(ConfigMap, "other")).data.n, far.data.n, ...items.map((it) => it.metadata.name).sort()];
      ctx.status.set({ note: seen.join(), other: spec.text });
      await ctx.evict("pod-1");
      await ctx.exec("pod-0", ["login", token]);
    }`);
    const { stdout, stderr } = await command(root, sandbox, ["preview"]);
    const lines = stdout.replaceAll(`${sandbox.namespace}/`, "").split("\n");
    for (const expected of [
      '    + data.url: "db://me:(hidden)@host"',
      '      data.n: "1" → "1++"',
      '    + metadata.finalizers: ["example.com/a"]',
      '    + status.note: "1++,far,made,other"',
      "! DELETE AND RECREATE Job a, which restarts",
      '      spec.template.spec.containers[app].image: "old" → "new"',
      "- DELETE ConfigMap stale",
      "  Widget a: evict pod-1",
      "  Widget a: exec pod-0: login (hidden)",
      "  Widget a: it depends on the answer to its exec in pod-0",
    ]) {
      expect(lines).toContain(expected);
    }
    expect(stdout + stderr).not.toMatch(/very-secret|[^\P{Cc}\n]|^forged/mu);
    expect((await client.get(Job, ref)).spec.template.spec.containers[0].image).toBe("old");
  },
);

inSandbox(
  "it covers a new namespace's contents, each workload strategy, and a controller of Secrets",
  async (sandbox) => {
    const { client, namespace } = sandbox;
    await client.create(Secret, { metadata: ref, stringData: { key: "very-secret" } });
    await client.create(Deployment, { metadata: ref, spec: deploymentSpec("old") });
    await client.create(Job, { metadata: ref, spec: { ...jobSpec("old"), suspend: true } });
    await client.create(CronJob, {
      metadata: ref,
      spec: { schedule: "0 0 1 1 *", jobTemplate: { spec: jobSpec("old") } },
    });
    await sandbox.settle();
    const root = scratch({
      "kubewright.config.ts": `export default { name: "shop", deployment: { namespace: "${namespace}" } };`,
      "src/controllers/secret.ts": `import { defineController } from "kubewright";
      import { ConfigMap, CronJob, Deployment, Job, Namespace, Secret } from "kubewright/kinds";
      export default defineController(Secret, { workloads: [Deployment, Job, CronJob], writes: [Namespace, ConfigMap], async reconcile({ data }, ctx) {
        const renew = ({ template }) => { template.spec.containers[0].image = "new"; };
        for (const kind of [Deployment, Job]) await ctx.updateWorkload(kind, "a", ({ spec }) => renew(spec));
        await ctx.updateWorkload(CronJob, "a", ({ spec }) => renew(spec.jobTemplate.spec));
        await ctx.create(Namespace, { metadata: { name: "new" } });
        await ctx.create(ConfigMap, { metadata: { name: "copy", namespace: "new" }, data: { key: atob(data.key) } });
      } });`,
    });
    const { stdout, stderr } = await command(root, sandbox, ["preview"]);
    const lines = (stderr + stdout).replaceAll(`${namespace}/`, "").split("\n");
    expect(
      lines.filter((it) => /^\S/.test(it)),
      stdout,
    ).toEqual([
      expect.stringMatching(/^\+ create Job a-/),
      "+ create Namespace new",
      "+ create ConfigMap new/copy",
      "~ change Deployment a, which restarts",
      "~ change CronJob a",
      "! DELETE AND RECREATE Job a, which restarts",
      "One run cannot tell:",
      "1 resource: 3 to create, 2 to change, 1 to recreate, 2 to restart. 1 in doubt.",
    ]);
    expect(lines).toContain('    + data.key: "(hidden)"');
  },
);

inSandbox("a second write to one object builds on the first, and a doubt is no success", async (sandbox) => {
  const { client } = sandbox;
  await client.create(Widget, { metadata: ref });
  const spec = deploymentSpec("old", 0);
  spec.template.spec.containers.push({ name: "side", image: "old" });
  await client.create(Deployment, { metadata: ref, spec });
  await client.create(ConfigMap, { metadata: ref });
  await client.create(Pod, { metadata: ref, spec: spec.template.spec });
  await sandbox.settle();
  const preview = (body) => {
    const { root } =
      widgetProject(`readyCondition: undefined, async reconcile({ metadata: { name, namespace } }, { client }) {
      const metadata = { name, namespace };
      ${body}
    }`);
    return command(root, sandbox, ["preview", "--exit-code"]);
  };
  const [twice, unseen, raw] = await Promise.all([
    preview(`for (const name of ["app", "side"]) {
        const body = { spec: { template: { spec: { containers: [{ name, image: "new" }] } } } };
        await client.patch(Deployment, metadata, { type: "strategic", body });
      }
      for (const key of ["dropped", "kept"]) await client.apply(ConfigMap, { metadata, data: { [key]: "1" } });`),
    preview(`await client.patch(Pod, metadata, { type: "merge", body: {}, subresource: "ephemeralcontainers" });`),
    preview(`const path = "/api/v1/namespaces/" + namespace;
      await client.request({ method: "DELETE", path: path + "/configmaps/a" });
      await client.request({ path: path + "/pods/a/proxy" }).catch(() => undefined);`),
  ]);
  expect(twice.stdout).toContain('containers[app].image: "old" → "new"');
  expect(twice.stdout).toContain('containers[side].image: "old" → "new"');
  expect(twice.stdout).toContain('+ data.kept: "1"');
  expect(twice.stdout).not.toContain("dropped");
  expect(unseen).toMatchObject({ code: 1, stdout: expect.stringContaining("no changes. 1 in doubt.") });
  expect(raw.stdout).toMatch(/It sends DELETE \S+\/configmaps\/a by client.request, whose effect is not shown/);
  expect(raw.stdout).toMatch(/^Not previewed:\n.*it depends on the answer to GET \S+\/proxy$/m);
  expect(await client.get(ConfigMap, ref)).toBeDefined();
});

inSandbox("code that ends the process is an error, and its last words hold no Secret's value", async (sandbox) => {
  await sandbox.client.create(Secret, { metadata: ref, stringData: { token: "VerySecret" } });
  await sandbox.client.create(Widget, { metadata: ref });
  const preview = (body) => {
    const { root } = widgetProject(`reads: [Secret], async reconcile(_, ctx) {
      const token = atob((await ctx.require(Secret, "a")).data.token);
      ${body}
    }`);
    return command(root, sandbox, ["preview", "--exit-code", "--format", "json"]);
  };
  const [exits, throws, reason] = await Promise.all([
    preview("process.exit(0);"),
    preview('await new Promise(() => setTimeout(() => { throw new Error("bad " + token); }));'),
    preview('ctx.notReady(token, "waiting");'),
  ]);
  expect.soft(exits).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("process.exit") });
  expect.soft(throws).toMatchObject({ code: 1, stdout: "", stderr: expect.stringMatching(/: bad \(hidden\)\n$/) });
  expect.soft(JSON.parse(reason.stdout).runs[0].outcome).toMatchObject({ is: "waits", reason: "(hidden)" });
});

inSandbox("what happens outside reconcile is previewed too, and a mistyped namespace is an error", async (sandbox) => {
  const { client, namespace } = sandbox;
  const metadata = { ...ref, finalizers: ["example.com/old"] };
  await client.create(Widget, { metadata });
  const preview = (options, where) =>
    command(widgetProject(`${options}, reconcile() {}`).root, { namespace: where }, ["preview", "--exit-code"]);
  const write = `client.create(ConfigMap, { metadata: { name: "global", namespace: "${namespace}" } })`;
  const [retired, writes, fails, mistyped] = await Promise.all([
    preview('filter: () => false, retiredFinalizers: ["example.com/old"]', namespace),
    preview(`setup: ({ client }) => ${write}, teardown: () => new Promise(() => {})`, "kube-system"),
    preview('setup() { throw new Error("no licence"); }', "kube-system"),
    preview("owns: []", "no-such"),
  ]);
  await client.patch(Widget, ref, { type: "merge", body: { metadata: { finalizers: null } } });
  expect.soft(retired).toMatchObject({ code: 2, stdout: expect.stringContaining("- metadata.finalizers") });
  expect.soft(writes).toMatchObject({ code: 2, stdout: expect.stringContaining("+ create ConfigMap") });
  expect.soft(fails).toMatchObject({ code: 1, stdout: expect.stringContaining("its setup failed: no licence") });
  expect.soft(mistyped).toMatchObject({ code: 1, stderr: expect.stringContaining('no namespace "no-such"') });
});

inSandbox("explain hides a Secret's value that the code put in a condition and an Event", async (sandbox) => {
  const { root, load } = widgetProject(`reads: [Secret], async reconcile(_, ctx) {
    throw new Error("cannot log in with " + atob((await ctx.require(Secret, "a")).data.token));
  }`);
  await sandbox.client.create(Secret, { metadata: ref, stringData: { token: "very-secret" } });
  await sandbox.client.create(Widget, { metadata: ref });
  const stop = await sandbox.run(await load());
  await expect
    .poll(async () => JSON.stringify((await sandbox.client.get(Widget, ref)).status))
    .toContain("very-secret");
  await stop();
  const { stdout } = await command(root, sandbox, ["explain", "widget/a"]);
  expect(stdout).toMatch(/Ready=False .*cannot log in with \(hidden\)/);
  expect(stdout).not.toContain("very-secret");
});

inSandbox("the code reaches no other server and starts no process, unless that is allowed", async (sandbox) => {
  const calls = [];
  const server = http.createServer((request, response) => response.end(String(calls.push(request.url))));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const { root } = widgetProject(`async reconcile({ metadata: { name } }, ctx) {
    if (name === "spawns") execFileSync(process.execPath, ["--version"]);
    else if (name === "calls" || !ctx.dryRun) await fetch("http://127.0.0.1:${server.address().port}/" + name).catch(() => undefined);
  }`);
  for (const name of ["calls", "skips", "spawns"]) await sandbox.client.create(Widget, { metadata: { name } });
  const outcomes = async (...flags) =>
    JSON.parse((await command(root, sandbox, ["preview", "--format", "json", ...flags])).stdout).runs.map(
      ({ outcome }) => outcome,
    );
  expect(await outcomes()).toEqual([
    { is: "not-previewed", message: expect.stringContaining("tried to open a connection") },
    { is: "done" },
    { is: "not-previewed", message: expect.stringContaining("tried to start a process") },
  ]);
  expect(calls).toEqual([]);
  expect(await outcomes("--allow-side-effects")).toEqual(Array(3).fill({ is: "done" }));
  expect(calls).toEqual(["/calls"]);
});

inSandbox(
  "explain starts with why a resource is not ready, and what to do",
  async (sandbox) => {
    const { client, namespace } = sandbox;
    const { root, load } = widgetProject(`owns: [Deployment, ConfigMap], reads: [Secret], finalizer: "example.com/a",
      finalize() { throw new Error("the bucket is not empty"); },
      async reconcile({ metadata: { name }, status }, ctx) {
        if (name === "missing") await ctx.require(Secret, "credentials");
        if (name === "rollout") ctx.readyWhen(await ctx.apply(Deployment, { spec: ${JSON.stringify({ ...deploymentSpec("app"), progressDeadlineSeconds: 1 })} }));
        if (name === "refused") await ctx.apply(ConfigMap, { data: { "bad key": "" } });
        if (name === "loop") await ctx.apply(Deployment, { spec: { ...${JSON.stringify(deploymentSpec("app", 0))}, revisionHistoryLimit: Date.now() % 1e9 } });
      }`);
    const stop = await sandbox.run(await load());
    const names = ["missing", "rollout", "refused", "loop", "stuck", "well"];
    for (const name of names) await client.create(Widget, { metadata: { name } });
    const reasonOf = async (name) => (await client.get(Widget, { name })).status?.conditions?.[0].reason;
    await expect.poll(() => reasonOf("stuck")).toBe("Reconciled");
    await client.delete(Widget, { name: "stuck" });
    await expect.poll(() => reasonOf("stuck")).toBe("FinalizeFailed");
    await expect.poll(() => reasonOf("rollout")).toBe("RolloutFailed");
    await expect
      .poll(async () => (await client.list(CoreEvent, { namespace, fieldSelector: "reason=Slowed" })).items)
      .toHaveLength(1);
    await stop();
    const spec = {
      holderIdentity: "pod-1",
      leaseDurationSeconds: 600,
      renewTime: new Date().toISOString().replace("Z", "000Z"),
    };
    await client.create(Lease, { metadata: { name: "kubewright-widget" }, spec });

    const explain = async (name, config) => {
      const { stdout, stderr } = await command(root, sandbox, ["explain", `widget/${name}`], config);
      return stderr + stdout.replaceAll(`${namespace}/`, "");
    };
    const [missing, rollout, refused, loop, stuck, well] = await Promise.all(names.map((name) => explain(name)));
    expect(missing).toMatch(
      /^Widget missing is not ready: Secret credentials does not exist.\nCreate it[^]*Reads\n {2}Secret credentials: missing/,
    );
    expect(rollout).toMatch(
      /^Widget rollout is not ready: Deployment rollout: it has exceeded its progress deadline.\n.*Pod rollout-/,
    );
    expect(rollout).toMatch(/Children\n {2}Deployment rollout: .*\n {4}ReplicaSet .*\n {6}Pod .*/);
    expect(refused).toMatch(/^Widget refused is not ready: .*bad key.*\nCorrect the spec[^]*It fails: /);
    expect(loop).toMatch(
      /^Widget loop is in a loop, so its runs are slowed: Each run changes spec.revisionHistoryLimit of Deployment loop[^]*The next run\n {2}~ change Deployment loop/,
    );
    expect(stuck).toMatch(
      /^Widget stuck is stuck deleting: its finalize has not finished: the bucket is not empty.\n[^]*Finalizers\n {2}example.com\/a/,
    );
    expect(well).toMatch(/^Widget well is ready.\n[^]*Leader\n {2}pod-1, renewed[^]*It writes nothing/);

    await client.delete(Lease, { name: "kubewright-widget" });
    await client.patch(Widget, { name: "well" }, { type: "merge", body: { spec: { size: 2 } } });
    expect(await explain("well")).toMatch(
      /^Widget well is not being reconciled: no operator is running in the cluster.\nStart it[^]*of generation 1, and the spec is at 2/,
    );

    const account = { name: "reader", namespace };
    const limited = await kubeconfigOf(account);
    await client.create(Role, {
      metadata: account,
      rules: [{ apiGroups: ["test.kubewright.dev"], resources: ["widgets"], verbs: ["get"] }],
    });
    await client.create(RoleBinding, {
      metadata: account,
      roleRef: rbac("Role", "reader"),
      subjects: [{ kind: "ServiceAccount", ...account }],
    });
    await expect
      .poll(() => explain("missing", limited))
      .toMatch(
        /^Widget missing is not ready: Secret credentials does not[^]*Could not read\n {2}configmaps \(forbidden\)\n {2}deployments.apps \(forbidden\)\n {2}events/,
      );
  },
  { pods: "failed" },
);

test("the audit log shows that every write of both commands was a dry run", () => {
  const events = fs.readFileSync(`${audit}/log`, "utf8").trim().split("\n").map(JSON.parse);
  const writes = events.filter(({ verb }) => !["get", "list"].includes(verb));
  const isDry = ({ verb, requestURI, requestObject }) =>
    verb.startsWith("delete") ? requestObject.dryRun?.[0] === "All" : /[?&]dryRun=All(&|$)/.test(requestURI);
  expect(writes.filter((it) => !isDry(it)).map(({ verb, requestURI }) => `${verb} ${requestURI}`)).toEqual([]);
  expect([...new Set(writes.map(({ verb }) => verb))].sort()).toEqual([
    "create",
    "delete",
    "deletecollection",
    "patch",
    "update",
  ]);
  expect(events.filter(({ requestURI }) => /exec|eviction/.test(requestURI))).toEqual([]);
});

inSandbox("a preview shows what takesOver will remove, and nothing of the defaults", async (sandbox) => {
  const { client } = sandbox;
  const widget = await client.create(Widget, { metadata: ref });
  const [spec, old] = [deploymentSpec("app"), deploymentSpec("app")];
  old.template.spec.containers.push({ name: "sidecar", image: "sidecar" });
  spec.template.spec.nodeSelector = { disk: "ssd" };
  old.template.spec.nodeSelector = { disk: "ssd", zone: "north" };
  for (const [name, its] of Object.entries({ equal: spec, more: old })) {
    const metadata = { name, ownerReferences: [controllerReference(widget)] };
    await client.create(Deployment, { metadata, spec: its }, { fieldManager: "manager" });
  }
  await sandbox.settle();
  const { root } = widgetProject(`owns: [Deployment], takesOver: { fieldManagers: ["manager"] },
    async reconcile(_, ctx) {
      for (const name of ["equal", "more"]) await ctx.apply(Deployment, { metadata: { name }, spec: ${JSON.stringify(spec)} });
    }`);
  const { stdout } = await command(root, sandbox, ["preview"]);
  expect(stdout).toMatch(/^~ change .*\/more\b.*restart/m);
  expect(stdout).toMatch(/- spec.template.spec.containers\[sidecar\]/);
  expect(stdout).toMatch(/- spec.template.spec.nodeSelector.zone/);
  expect(stdout).not.toMatch(/estimate|dnsPolicy|\/equal/);
});

inSandbox("a preview changes no outside thing, and looks at one only if it may", async (sandbox) => {
  const { client } = sandbox;
  const root = scratch({
    "kubewright.config.ts": `export default { name: "shop", deployment: { namespace: "${sandbox.recordsNamespace}" } };`,
    "things/.keep": "",
    "src/controllers/widget.ts": `import fs from "node:fs";
      import { defineController, defineExternal } from "kubewright";
      import { Widget } from ${JSON.stringify(resolve("test/support/kinds.ts"))};
      const path = (key) => process.env.THINGS + "/" + key;
      const File = defineExternal({
        name: "file", foundBy: "key", disposable: true, key: (want) => want.name,
        find: ({ key }) => (fs.existsSync(path(key)) ? { state: { inode: 1 } } : undefined),
        create: (_, { key }) => fs.writeFileSync(path(key), ""),
        delete: ({ key }) => fs.rmSync(path(key)),
      });
      export default defineController(Widget, { externals: [File], readyCondition: "Ready", async reconcile({ spec }, ctx) {
        const state = await ctx.ensure(File, { name: spec.text });
        if (spec.text === "read") ctx.status.set({ note: String(state.inode) });
      } });`,
  });
  vi.stubEnv("THINGS", join(root, "things"));
  onTestFinished(() => void vi.unstubAllEnvs());
  const stop = await sandbox.run((await import(join(root, "src/controllers/widget.ts"))).default);
  await client.create(Widget, { metadata: ref, spec: { text: "one" } });
  await sandbox.settle();
  await stop();
  const shown = async (...args) => (await command(root, sandbox, args)).stdout;
  const edit = (text) => client.patch(Widget, ref, { type: "merge", body: { spec: { text } } });

  fs.renameSync(join(root, "things/one"), join(root, "one"));
  expect(await shown("preview")).toMatch(/judged from the record[^]*no changes. 1 in doubt/);
  expect(await shown("preview", "--allow-side-effects")).toMatch(/outside the cluster:\n.*: create file one\n/);
  fs.renameSync(join(root, "one"), join(root, "things/one"));
  await edit("two");
  expect(await shown("preview")).toMatch(/: create file two\n.*: delete file one\n/);
  expect(await shown("explain", "widget/a")).toMatch(/Outside things\n {2}file one: disposable\n[^]*create file two/);
  await edit("read");
  expect(await shown("preview")).toContain("it depends on the state of file read");
  expect(fs.readdirSync(join(root, "things"))).toEqual([".keep", "one"]);
});

inSandbox("a bundle is previewed with its account's rights, and explain lists its children", async (sandbox) => {
  const { client, namespace } = sandbox;
  const far = `${namespace}-far`;
  const toy = toyKind(sandbox);
  const bundles = await runBundles(sandbox);
  const kept = [namespaceNamed(far), toy.crd, configMap("lost", far)];
  await bundles.make([...kept, toy.instance("t", far), configMap("old", far)]);
  await bundles.readyWith("Reconciled");
  await bundles.stop();
  const { root } = widgetProject(`dynamicKinds: { groups: "*" }, async reconcile({ spec }, ctx) {
    const { objects, rights = { asOperator: true } } = JSON.parse(spec.text);
    await ctx.applyAll(objects, rights);
    await ctx.prune();
  }`);
  const config = `export default { name: "shop", deployment: { namespace: "${sandbox.recordsNamespace}" } };`;
  fs.writeFileSync(join(root, "kubewright.config.ts"), config);
  const shown = async (...args) => (await command(root, sandbox, args)).stdout.replaceAll(far, "far");
  expect(await shown("preview")).toBe("1 resource: no changes.\n");

  await client.delete(ConfigMap, { name: "lost", namespace: far });
  await bundles.edit(bundleSpec([...kept, toy.instance("t", far, { size: 2 })]));
  const explained = await shown("explain", "widget/a");
  for (const child of ["Namespace far", "Toy far/t", "ConfigMap far/old", "ConfigMap far/lost: it does not exist"]) {
    expect(explained).toContain(`\n  ${child}\n`);
  }
  for (const change of [/create +ConfigMap far\/lost/, /DELETE ConfigMap far\/old/, /spec.size: 1 .* 2/]) {
    expect(explained).toMatch(change);
  }
  expect(explained).not.toContain("kubewright.dev/own");

  const widened = toyKind(sandbox, "Toy", ["v1", "v2"]).crd;
  await bundles.edit(bundleSpec([widened, toy.instance("t", far, { size: 2 })]));
  expect(await shown("preview")).toMatch(/It changes the CRD of toys[^]*1 in doubt/);

  await grant(sandbox, [{ apiGroups: [""], resources: ["configmaps"], verbs: ["get", "list"] }], far);
  await bundles.edit(bundleSpec([configMap("new", far)], { rights: { serviceAccount: "tenant" } }));
  expect(await shown("preview")).toMatch(/serviceaccount:.*:tenant" cannot (patch|create)/);
  expect(await client.get(ConfigMap, { name: "old", namespace: far })).toBeDefined();
});
