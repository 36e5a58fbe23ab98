import { ClusterRole, ClusterRoleBinding } from "kubewright/kinds";
import { expect, test } from "vitest";
import { migrate } from "../../cli/migrate/migrate.js";
import { targetOf } from "../../cli/migrate/target.js";
import { systemClock } from "../../runtime/core/clock.js";
import { sharedCluster } from "../../tooling/control-plane/cluster.js";
import { requestToken } from "../../tooling/control-plane/service-account.js";
import { connect, kubectl } from "../support/cluster.js";
import { kubewright, scratch } from "../support/files.js";
import { evolvingKind, SERVED, STORED, UNSERVED } from "../support/migration.js";

const BIG = "9007199254740993";
/** Cuts the waits between polls short, and leaves requests their time. */
const hasty = {
  ...systemClock,
  now: () => systemClock.now(),
  setTimer: (ms, fire) => systemClock.setTimer(ms <= 5000 ? 1 : ms, fire),
};
const cli = (cwd, ...args) =>
  kubewright(cwd, ["migrate", "--kubeconfig", sharedCluster().kubeconfig, "--context", "kubewright", ...args]);

/** Three objects that were applied and stored as v1, of a CRD that now stores v2. */
async function start() {
  const life = await evolvingKind();
  const { client, namespace, endpoint, V1, release, serve, installed } = life;
  const pathOf = ({ apiVersion }, name) => `/apis/${apiVersion}/namespaces/${namespace}/apps/${name}`;
  for (const name of ["a", "b", "c"]) {
    await client.request({
      method: "PATCH",
      path: `${pathOf(V1, name)}?fieldManager=user`,
      headers: { "content-type": "application/apply-patch+yaml" },
      body: `{"apiVersion":"${V1.apiVersion}","kind":"App","metadata":{"name":"${name}"},"spec":{"image":"x","size":2,"big":${BIG}}}`,
    });
  }
  await release({ v1: STORED, v2: UNSERVED });
  const converter = await serve();
  await release({ v1: SERVED, v2: STORED });
  async function run({ token = endpoint.token, target, afterList, onDisowned = () => undefined } = {}) {
    const direct = connect({ ...endpoint, token }, { clock: hasty });
    const send = async (request, cancellation) => {
      const reply = await direct.parts.connections.send(request, cancellation);
      if (request.path.includes("limit=")) await afterList?.();
      return reply;
    };
    const options = { dryRun: false, onProgress: () => undefined, onDisowned };
    return migrate(direct.derive({}, { send }), target ?? targetOf(await installed()), options);
  }
  return { ...life, converter, pathOf, run, all: async () => (await client.list(life.V2, { namespace })).items };
}

test("a field that loses its owner is told once, before the run ends", async () => {
  const { release, run, storedVersions } = await start();
  await release({ v1: UNSERVED, v2: STORED });
  const told = [];
  await run({ onDisowned: (it) => told.push(storedVersions().then((stored) => ({ ...it, stored }))) });
  expect(await Promise.all(told)).toEqual([{ manager: "user", path: "spec.size", stored: ["v1", "v2"] }]);
});

test("a dry run of the project's CRDs stores nothing, and a real one keeps large integers", async () => {
  const { crd, V2, all, run, pathOf, storedVersions } = await start();
  const before = await all();
  const project = scratch({
    "crd.json": JSON.stringify(crd),
    "kubewright.config.ts": 'export default { name: "a", crds: ["crd.json"] };',
  });
  const { stdout, stderr } = await cli(project, "--dry-run");
  expect(stdout, stderr).toContain("Would trim status.storedVersions from [v1, v2] to [v2].");
  expect(await all()).toEqual(before);
  expect(await storedVersions()).toEqual(["v1", "v2"]);

  expect((await run()).problem).toBeUndefined();
  expect(await storedVersions()).toEqual(["v2"]);
  expect((await all())[0].metadata.resourceVersion).not.toBe(before[0].metadata.resourceVersion);
  expect((await kubectl(["get", "--raw", pathOf(V2, "a")])).stdout).toContain(`"big":${BIG}`);
});

test("an unknown kind is an error", async () => {
  const { code, stderr } = await cli(scratch(), "Nonesuch");
  expect(stderr).toContain("Nonesuch: The cluster has no such CRD.");
  expect(code).toBe(1);
});

test("objects that are changed or deleted after they were listed hold nothing up", async () => {
  const { client, V2, run, storedVersions } = await start();
  const afterList = async () => {
    await client.delete(V2, { name: "c" });
    await client.patch(V2, { name: "b" }, { type: "merge", body: { spec: { image: "new" } } });
  };
  const { tally, problem } = await run({ afterList });
  expect(problem).toBeUndefined();
  expect(tally).toMatchObject({ rewritten: 2, deleted: 1 });
  expect((await client.get(V2, { name: "b" })).spec.image).toBe("new");
  expect(await storedVersions()).toEqual(["v2"]);
});

test("nothing is trimmed if the CRD has changed, or the server stores another version", async () => {
  const { release, run, installed, storedVersions } = await start();
  const target = targetOf(await installed());
  await release({ v1: STORED, v2: SERVED });
  await expect.poll(async () => (await run({ target })).problem).toContain("does not store v2 yet");
  await release({ v1: SERVED, v2: STORED });
  expect((await run({ target })).problem).toContain("The CRD changed meanwhile");
  expect(await storedVersions()).toEqual(["v1", "v2"]);
});

test("with the conversion down, nothing is trimmed and no managedFields are erased", async () => {
  const { client, V2, converter, run, all, storedVersions } = await start();
  for (const { metadata } of await all()) await client.patch(V2, metadata, { type: "merge", body: {} });
  const before = await all();
  await converter.stop();
  expect((await run()).problem).toContain("a write would erase its managedFields");
  expect(await all()).toEqual(before);
  expect(await storedVersions()).toEqual(["v1", "v2"]);
});

test("each missing right is named, and nothing is trimmed without it", async () => {
  const { client, namespace, crd, run, storedVersions } = await start();
  const account = { name: "migrator", namespace };
  await kubectl(["create", "serviceaccount", account.name, "-n", namespace]);
  const token = await requestToken(client, account);
  const grant = async (verb, resource) => {
    const name = `${namespace}-${verb}-${resource.replace("/", "-")}`;
    const rules = [{ apiGroups: [crd.spec.group], resources: [resource], verbs: [verb] }];
    const role = await client.create(ClusterRole, { metadata: { name }, rules });
    const roleRef = { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: role.metadata.name };
    await client.create(ClusterRoleBinding, {
      metadata: { name },
      roleRef,
      subjects: [{ kind: "ServiceAccount", ...account }],
    });
  };
  const problem = async () => (await run({ token })).problem;
  expect(await problem()).toContain('cannot list resource "apps"');
  await grant("list", "apps");
  await expect.poll(problem).toMatch(/3 could not be rewritten:\n.*cannot patch resource "apps\/status"/);
  await grant("patch", "apps/status");
  await expect.poll(problem).toContain('cannot get resource "apps"');
  await grant("get", "apps");
  await expect.poll(problem).toContain('cannot get resource "customresourcedefinitions"');
  expect(await storedVersions()).toEqual(["v1", "v2"]);
});

test("it mends server-side apply after a version was removed too soon", async () => {
  const { client, V2, release, run } = await start();
  await run();
  await release({ v2: STORED });
  const apply = () => client.apply(V2, { metadata: { name: "a" }, spec: { replicas: 3 } }, { fieldManager: "user" });
  await expect(apply()).rejects.toMatchObject({ code: 500 });
  const told = [];
  await run({ onDisowned: (it) => told.push(it) });
  expect(told).toEqual([{ manager: "user", path: "spec.size" }]);
  expect((await apply()).spec).toEqual({ replicas: 3, tier: "silver" });
});

test("a rewrite that would prune a stored value is refused, in a dry run too", async () => {
  const { client, endpoint, V1, release, installed, storedVersions } = await evolvingKind();
  await client.create(V1, { metadata: { name: "a" }, spec: { size: 3, legacy: "private" } });
  await release({ v1: SERVED, v2: STORED });
  const run = async (dryRun) =>
    migrate(connect(endpoint, { clock: hasty }), targetOf(await installed()), { dryRun, onProgress: () => undefined });
  for (const dryRun of [true, false]) {
    const { problem } = await run(dryRun);
    expect(problem).toContain("/a: storing it as v2 would lose spec.legacy, spec.size, which it has as v1");
    expect(problem).not.toContain("private");
  }
  await release({ v1: UNSERVED, v2: STORED });
  expect((await run(false)).problem).toMatch(/spec.size is in v1 but not in v2.*Serve v1/s);
  await release({ v1: SERVED, v2: STORED });
  expect((await client.get(V1, { name: "a" })).spec).toEqual({ size: 3, legacy: "private" });
  expect(await storedVersions()).toEqual(["v1", "v2"]);
});
