import { createHash } from "node:crypto";
import { ConfigMap, Deployment, Secret } from "kubewright/kinds";
import { configHash, recordedHash, reloadWorkload } from "kubewright/workloads";
import { expect, test } from "vitest";
import { freshNamespace } from "../support/cluster.js";
import { deploymentSpec, runWidgets, sandboxTest } from "../support/sandbox.js";

const a = { name: "a" };
const backoff = { steps: 20, durationMs: 5 };
const RESTART_ON = "kubewright.dev/restart-on";
// Reloader and 0.2.0 give these two one hash.
const [JOINED, SPLIT] = [{ dsn: "host=db;ssl=on" }, { dsn: "host=db", ssl: "on" }];
const UNKEYED = createHash("sha1").update("dsn=host=db;ssl=on").digest("hex");

const setData = (client, kind, data, name = "a") =>
  client.update(kind, { name }, (draft) => {
    draft.data = Object.fromEntries(
      Object.entries(data).map(([key, text]) => [key, kind === Secret ? btoa(text) : text]),
    );
  });
async function createSource(client, kind, data, name = "a") {
  await client.create(kind, { metadata: { name } });
  return setData(client, kind, data, name);
}
const templateIn = async (client) => (await client.get(Deployment, a)).spec.template;

test("a Secret's hash is keyed by its uid and needs one, and a ConfigMap's survives a restore", () => {
  const hashOf = (kind, uid, data = { a: "MQ==", b: "" }) => configHash({ kind, metadata: { name: "a", uid }, data });
  expect(hashOf("Secret", "1")).not.toBe(hashOf("Secret", "2"));
  expect(hashOf("Secret", "1", { b: "", a: "MQ==" })).toBe(hashOf("Secret", "1"));
  expect(() => hashOf("Secret", undefined)).toThrow("this Secret has none");
  expect(hashOf("ConfigMap", "1")).toBe(hashOf("ConfigMap", undefined));
});

test("hashes are a stored format", () => {
  const source = { metadata: { name: "a", uid: "uid" }, data: { a: "MQ==" } };
  expect(["ConfigMap", "Secret"].map((kind) => configHash({ kind, ...source }))).toEqual([
    "v2-74f703c738a6aa7b53434e7cfc2af6f05dca7da1",
    "v2-861f99a65b215423f28ac568329136f22d38b43c",
  ]);
});

for (const kind of [ConfigMap, Secret]) {
  const id = `${kind.kind.toLowerCase()}/a`;

  sandboxTest(`restartOn keeps 0.2.0's mark of a ${kind.kind} until its data changes in any way`, async (sandbox) => {
    const { client } = sandbox;
    const spec = deploymentSpec("app", 0);
    const start = (apply) =>
      runWidgets(sandbox, { owns: [Deployment], reads: [kind], reconcile: async (_, ctx) => void (await apply(ctx)) });
    await createSource(client, kind, JOINED);
    const marked = structuredClone(spec);
    marked.template.metadata.annotations = { [RESTART_ON]: `${id}=${UNKEYED}` };
    const earlier = await start((ctx) => ctx.apply(Deployment, { spec: marked }));
    await earlier.create();
    await sandbox.settle();
    await earlier.stop();
    const before = await templateIn(client);

    const apply = async (ctx) => ctx.apply(Deployment, { spec }, { restartOn: [await ctx.require(kind, "a")] });
    const upgraded = await start(apply);
    await sandbox.settle();
    await upgraded.stop();
    const writes = sandbox.writes.length;
    await start(apply);
    await sandbox.settle();
    expect([await templateIn(client), sandbox.writes.length]).toEqual([before, writes]);

    for (const data of [SPLIT, JOINED]) {
      const source = await setData(client, kind, data);
      await sandbox.settle();
      expect((await templateIn(client)).metadata.annotations).toEqual({ [RESTART_ON]: `${id}=${configHash(source)}` });
      expect(JSON.stringify(await client.get(Deployment, a))).not.toMatch(new RegExp(`${UNKEYED}|stands-for`));
    }
  });

  test.each([
    ["Reloader's variable", {}],
    ["0.2.0's record", { "kubewright.dev/config-hashes": JSON.stringify({ [id]: UNKEYED }) }],
  ])(`a reload knows a ${kind.kind} by %s, and then sees a change that collides`, async (_, annotations) => {
    const { client } = await freshNamespace();
    const spec = deploymentSpec("app", 0);
    spec.template.spec.containers[0].env = [{ name: `STAKATER_A_${kind.kind.toUpperCase()}`, value: UNKEYED }];
    const created = await client.create(Deployment, { metadata: { ...a, annotations }, spec });
    const reload = (source) => reloadWorkload(client, Deployment, a, { source, backoff });
    const source = await createSource(client, kind, JOINED);
    expect(recordedHash(Deployment, created, source)).toBe(configHash(source));
    expect([await reload(source), await templateIn(client)]).toEqual([false, created.spec.template]);

    expect(await reload(await setData(client, kind, SPLIT))).toBe(true);
    expect(JSON.stringify(await client.get(Deployment, a))).not.toContain(UNKEYED);
  });
}

test("names that Reloader gives one variable have one each", async () => {
  const { client } = await freshNamespace();
  const spec = deploymentSpec("app", 0);
  spec.template.spec.containers[0].env = [{ name: "STAKATER_A_B_CONFIGMAP", value: UNKEYED }];
  await client.create(Deployment, { metadata: a, spec });
  const source = (name, data) => ({ kind: "ConfigMap", metadata: { name }, data });
  const reload = (name, data, deleted) =>
    reloadWorkload(client, Deployment, a, { source: source(name, data), deleted, backoff });
  const values = async () => (await templateIn(client)).spec.containers[0].env.map(({ value }) => value);
  expect(await reload("a.b", JOINED)).toBe(false);

  const names = ["a.b", "a-b", "a--b"];
  for (const name of names) await reload(name, { name });
  const hashes = names.map((name) => configHash(source(name, { name })));
  expect(await values()).toEqual(hashes);
  expect([await reload("a.b", {}, true), await values()]).toEqual([true, hashes.slice(1)]);
});
