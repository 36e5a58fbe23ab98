import { ApiError, createInformer, isAlreadyExists, isConflict } from "kubewright";
import { ConfigMap, Deployment, NetworkPolicy } from "kubewright/kinds";
import { expect, test } from "vitest";
import { connect, freshNamespace, relayTo } from "../support/cluster.js";
import { Widget } from "../support/kinds.js";
import { startNode } from "../support/processes.js";
import { reply, scriptedClient } from "../support/scripted.js";
import { sharedCluster } from "../../tooling/control-plane/cluster.js";

const a = { name: "a" };
const failure = (promise) =>
  promise.then(
    () => expect.unreachable(),
    (error) => error,
  );

test("every verb", async () => {
  const { client } = await freshNamespace();
  expect(await client.get(Widget, a)).toBeUndefined();
  const created = await client.create(Widget, { metadata: a });
  expect(created).toMatchObject({ spec: { size: 1 }, kind: "Widget" });
  expect(isAlreadyExists(await failure(client.create(Widget, { metadata: a })))).toBe(true);
  expect((await client.replace(Widget, { ...created, spec: { size: 2 } })).spec.size).toBe(2);
  expect(isConflict(await failure(client.replace(Widget, created)))).toBe(true);
  expect(
    (await client.patch(Widget, a, { type: "json", body: [{ op: "add", path: "/spec/text", value: "é" }] })).spec.text,
  ).toBe("é");
  expect(
    (await client.patch(Widget, a, { type: "merge", subresource: "status", body: { status: { note: "x" } } })).status
      .note,
  ).toBe("x");

  const clash = await failure(client.apply(Widget, { metadata: a, spec: { size: 3 } }, { fieldManager: "other" }));
  expect(clash).toBeInstanceOf(ApiError);
  expect(clash).toMatchObject({
    code: 409,
    reason: "Conflict",
    causes: [{ reason: "FieldManagerConflict", field: ".spec.size" }],
  });
  expect(
    (await client.apply(Widget, { metadata: a, spec: { size: 3 } }, { fieldManager: "other", force: true })).spec.size,
  ).toBe(3);

  expect(isConflict(await failure(client.delete(Widget, a, { preconditions: { uid: "another" } })))).toBe(true);
  expect([
    await client.delete(Widget, a, { dryRun: true }),
    await client.delete(Widget, a),
    await client.delete(Widget, a),
  ]).toEqual([true, true, false]);
  await client.create(Widget, { metadata: a }, { dryRun: true });
  expect(await client.get(Widget, a)).toBeUndefined();
});

test("objects stay wire JSON, and built-in kinds take a strategic patch", async () => {
  const { client } = await freshNamespace();
  const spec = { podSelector: {}, ingress: [{ from: [{ podSelector: {} }] }] };
  expect((await client.create(NetworkPolicy, { metadata: a, spec })).spec).toMatchObject(spec);
  const template = {
    metadata: { labels: { a: "b" } },
    spec: {
      containers: [
        { name: "x", image: "x" },
        { name: "y", image: "y" },
      ],
    },
  };
  await client.create(Deployment, {
    metadata: a,
    spec: { replicas: 0, selector: { matchLabels: { a: "b" } }, template },
  });
  const patched = await client.patch(Deployment, a, {
    type: "strategic",
    body: { spec: { template: { spec: { containers: [{ name: "y", image: "z" }] } } } },
  });
  expect(patched.spec.template.spec.containers.map(({ image }) => image)).toEqual(["x", "z"]);
});

test("update re-reads on a conflict, and writes nothing when told not to", async () => {
  const { client } = await freshNamespace();
  await client.create(Widget, { metadata: a });
  let calls = 0;
  const updated = await client.update(Widget, a, async (draft) => {
    calls++;
    if (calls === 1) await client.patch(Widget, a, { type: "merge", body: { spec: { size: 10 } } });
    draft.spec.size++;
  });
  expect([calls, updated.spec.size]).toEqual([2, 11]);
  const editThenDecline = (draft) => {
    draft.spec.size = 0;
    return false;
  };
  expect(await client.update(Widget, a, editThenDecline)).toEqual(updated);
  expect(await client.update(Widget, { name: "absent" }, () => true)).toBeUndefined();
});

test("a list gathers its pages, and gives each item its kind", async () => {
  const { client, namespace } = await freshNamespace();
  for (let n = 0; n < 7; n++) {
    await client.create(ConfigMap, { metadata: { name: `c${n}`, labels: { odd: `${n % 2}` } } });
  }
  const { items } = await client.list(ConfigMap, {
    namespace,
    pageSize: 2,
    labelSelector: { matchLabels: { odd: "0" } },
    fieldSelector: "metadata.name!=c2",
  });
  expect(items.map((item) => [item instanceof ConfigMap, item.metadata.name])).toEqual([
    [true, "c0"],
    [true, "c4"],
    [true, "c6"],
  ]);
});

test("an expired continue token restarts the list unpaged", async () => {
  const page = (name, more) =>
    reply(200, { metadata: { resourceVersion: "1", continue: more }, items: [{ metadata: { name } }] });
  const { client, requests } = scriptedClient(
    (_, index) => [page("old", "t"), reply(410, { kind: "Status", reason: "Expired" }), page("new")][index],
  );
  expect((await client.list(ConfigMap)).items.map(({ metadata }) => metadata.name)).toEqual(["new"]);
  expect(requests.map(({ path }) => path.split("?")[1])).toEqual(["limit=500", "limit=500&continue=t", undefined]);
});

test("the server's warnings are passed on", async () => {
  const warnings = [];
  const { client } = await freshNamespace(undefined, { onWarning: (text) => warnings.push(text) });
  await client.create(Widget, { metadata: a, spec: { one: 1, two: 2 } });
  expect(warnings).toEqual(['unknown field "spec.one"', 'unknown field "spec.two"']);
});

test("names and labels stay text", async () => {
  const { client, requests } = scriptedClient(() => reply(200, {}));
  for (const name of ["", "..", "a/../../secrets", "a%2Fb"]) {
    await expect(client.delete(ConfigMap, { name })).rejects.toThrow("is not a valid ConfigMap name");
  }
  await expect(client.get(ConfigMap, { name: "a", namespace: "" })).rejects.toThrow("is not a valid namespace");
  await expect(client.list(ConfigMap, { labelSelector: { matchLabels: { a: "b,c" } } })).rejects.toThrow(
    '"b,c" is not a label value',
  );
  await client.get(ConfigMap, { name: "a?watch=1#" });
  expect(requests.map(({ path }) => path)).toEqual(["/api/v1/namespaces/default/configmaps/a%3Fwatch%3D1%23"]);
});

test("1,000 requests use one connection", async () => {
  const { endpoint } = await freshNamespace();
  const relay = await relayTo(endpoint.server);
  const client = connect({ ...endpoint, server: relay.server });
  await Promise.all(
    Array.from({ length: 20 }, async () => {
      for (let n = 0; n < 50; n++) await client.get(ConfigMap, a);
    }),
  );
  expect(relay.connections).toBe(1);
});

test("300 watches at once do not block a write", async () => {
  const { client, namespace } = await freshNamespace();
  let [established, added] = [0, 0];
  const runs = Array.from({ length: 300 }, () => {
    const informer = createInformer(client, ConfigMap, { namespace, onEstablished: () => established++ });
    informer.on({ add: () => added++ });
    return informer.run();
  });
  await expect.poll(() => established).toBe(300);
  await client.create(ConfigMap, { metadata: a });
  await expect.poll(() => added).toBe(300);
  await Promise.all(runs.map((run) => run.stop()));
});

test("after stop() and close() the process exits by itself", async () => {
  const script = `import { createClient, createInformer, runReconciler, requeueAfter } from "kubewright";
    import { Namespace } from "kubewright/kinds";
    const client = await createClient({ kubeconfig: process.argv[1] });
    const informer = createInformer(client, Namespace);
    const { initialized, stop } = informer.run();
    await initialized;
    const working = runReconciler(informer, () => requeueAfter(1e7));
    await client.get(Namespace, { name: "default" });
    await stop();
    await working;
    await client.close();
    console.log("closed");`;
  const run = startNode(["--input-type=module", "-e", script, sharedCluster().kubeconfig]);
  expect([await run.exited, run.output]).toEqual([0, "closed\n"]);
});
