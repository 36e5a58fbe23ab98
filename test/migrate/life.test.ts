import { defineController, startOperator } from "kubewright";
import { ConfigMap, CustomResourceDefinition, Namespace } from "kubewright/kinds";
import { expect, onTestFinished, test } from "vitest";
import { sharedCluster } from "../../tooling/control-plane/cluster.js";
import { recordingLogger } from "../support/cluster.js";
import { CLI, kubewright } from "../support/files.js";
import { evolvingKind, NO_CONVERSION, SERVED, STORED, UNSERVED } from "../support/migration.js";
import { startNode } from "../support/processes.js";
import { times } from "../support/sandbox.js";

const OBJECTS = 500;
const SLOWLY = { timeout: 120_000, interval: 250 };
const byName = (items, view) => Object.fromEntries(items.map((it) => [it.metadata.name, view(it)]));

test("a version's whole life changes no object and no child", { timeout: 600_000 }, async () => {
  const { client, namespace, crd, V1, V2, release, serve, storedVersions } = await evolvingKind();
  onTestFinished(() => client.delete(Namespace, { name: namespace }));
  const all = async (kind) => (await client.list(kind, { namespace })).items;
  const children = async () => (await all(ConfigMap)).filter(({ metadata }) => metadata.ownerReferences);
  const migrate = ["migrate", "--kubeconfig", sharedCluster().kubeconfig, "--context", "kubewright", crd.metadata.name];

  /** Resolves once it has reconciled every object. */
  async function operate(kind, field) {
    const reconciled = new Set();
    const controller = defineController(kind, {
      owns: [ConfigMap],
      async reconcile({ metadata, spec }, ctx) {
        await ctx.apply(ConfigMap, { data: { image: spec.image, count: String(spec[field]) } });
        reconciled.add(metadata.name);
      },
    });
    const logger = recordingLogger();
    const operator = await startOperator({ controllers: [controller], client, namespaces: [namespace], logger });
    onTestFinished(() => operator.stop());
    await expect.poll(() => reconciled.size, SLOWLY).toBe(OBJECTS);
    return operator;
  }

  const apply = (kind, name, spec) => client.apply(kind, { metadata: { name }, spec }, { fieldManager: "user" });
  const ports = [{ name: "web", port: 80 }];
  await times(10, async (worker) => {
    for (let index = worker; index < OBJECTS; index += 10) {
      await apply(V1, `app-${index}`, { image: `app:${index}`, size: index, ports });
    }
  });
  const oldOperator = await operate(V1, "size");
  const identity = ({ metadata: { uid, generation, labels, annotations } }) => ({
    uid,
    generation,
    labels,
    annotations,
  });
  const expected = byName(await all(V1), (app) => {
    const { size, ...spec } = app.spec;
    return { ...identity(app), spec: { ...spec, replicas: size, tier: "silver" } };
  });
  const firstChildren = await children();

  // The converter goes out before v2 is served.
  await release({ v1: STORED, v2: UNSERVED });
  const converter = await serve();
  await release({ v1: STORED, v2: SERVED });
  expect(await children()).toEqual(firstChildren);

  // The garbage collector finds an owner by its reference's version, so that alone must follow the operator.
  await oldOperator.stop();
  await operate(V2, "replicas");
  const movedChildren = await children();
  const content = ({ metadata: { uid, labels }, data }) => ({ uid, labels, data });
  expect(byName(movedChildren, content)).toEqual(byName(firstChildren, content));
  const ownerVersions = new Set(movedChildren.map(({ metadata }) => metadata.ownerReferences[0].apiVersion));
  expect([...ownerVersions]).toEqual([V2.apiVersion]);

  await release({ v1: { ...SERVED, deprecated: true }, v2: STORED });
  const killed = startNode([CLI, ...migrate]);
  await killed.prints(`100 of ${OBJECTS}`, SLOWLY.timeout);
  killed.child.kill("SIGKILL");
  await killed.exited;
  expect(await storedVersions()).toEqual(["v1", "v2"]);
  const second = await kubewright(".", migrate);
  expect(second.code, second.stderr).toBe(0);
  expect(second.stdout).toContain(`Rewrote ${OBJECTS} objects as v2.`);
  expect(second.stdout).toContain(`managedFields still name ${V1.apiVersion}.`);
  expect(await storedVersions()).toEqual(["v2"]);

  await release({ v1: UNSERVED, v2: STORED });
  const third = await kubewright(".", migrate);
  expect(third.code, third.stderr).toBe(0);
  expect(third.stdout).toContain(`Cleaned the managedFields of ${OBJECTS} objects.`);
  expect(third.stderr).toContain('"user" applied spec.size');

  await release({ v2: STORED });
  await client.patch(CustomResourceDefinition, crd.metadata, NO_CONVERSION);
  await converter.stop();
  await release({ v2: STORED });
  expect(byName(await all(V2), (app) => ({ ...identity(app), spec: app.spec }))).toEqual(expected);
  expect(await children()).toEqual(movedChildren);

  // The user still owns what they applied as v1, so the ports go.
  const applied = await apply(V2, "app-7", { image: "app:new", replicas: 9 });
  expect(applied.spec).toEqual({ image: "app:new", replicas: 9, tier: "silver" });
  const child = () => client.get(ConfigMap, { name: "app-7" });
  await expect.poll(child, SLOWLY).toMatchObject({ data: { image: "app:new", count: "9" } });
});
