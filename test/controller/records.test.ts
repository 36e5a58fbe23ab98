// Records that are refused, damaged, or shared with another process.
import { randomBytes } from "node:crypto";
import { findCondition } from "kubewright";
import { ConfigMap, Secret } from "kubewright/kinds";
import { expect, onTestFinished, test } from "vitest";
import { FaultInjector } from "../../testing/fault-injector.js";
import { connect, freshNamespace } from "../support/cluster.js";
import { Widget } from "../support/kinds.js";
import { eventsIn, merge, operate, recordsIn } from "../support/operators.js";
import { isServerBefore } from "../support/server-version.js";

const a = { name: "a" };
const finalizer = "example.com/bucket";
const finalizing = { finalizer, readyCondition: "Ready", finalize: () => undefined };
const readyOf = (client) => async () => findCondition(await client.get(Widget, a), "Ready");

/** Resolves once a policy denies every new ConfigMap in the client's namespace. */
async function denyConfigMaps(client) {
  const name = client.namespace;
  const rule = { apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["configmaps"] };
  const namespaceSelector = { matchLabels: { "kubernetes.io/metadata.name": name } };
  const validations = [{ expression: "false", message: "a ConfigMap needs a team label" }];
  for (const [kind, plural, spec] of [
    ["Policy", "policies", { matchConstraints: { resourceRules: [rule], namespaceSelector }, validations }],
    ["PolicyBinding", "policybindings", { policyName: name, validationActions: ["Deny"] }],
  ]) {
    const type = {
      apiVersion: "admissionregistration.k8s.io/v1",
      kind: `ValidatingAdmission${kind}`,
      plural: `validatingadmission${plural}`,
      scope: "Cluster",
    };
    await client.create(type, { metadata: { name }, spec });
    onTestFinished(() => client.delete(type, { name }));
  }
  const attempt = () => client.create(ConfigMap, { metadata: a }, { dryRun: true }).catch(String);
  await expect.poll(attempt).toEqual(expect.stringContaining("team label"));
}

test.skipIf(isServerBefore("1.30"))(
  "a policy that denies the record stops no resource from getting its finalizer",
  async () => {
    const { client, endpoint } = await freshNamespace();
    await denyConfigMaps(client);
    const { logger } = await operate(endpoint, Widget, finalizing);
    await client.create(Widget, { metadata: a });
    await expect.poll(readyOf(client)).toMatchObject({ status: "True" });
    expect(logger.lines).toEqual([expect.stringMatching(/^warn .*team label/)]);
  },
);

test("a record that keeps failing to be written is retried with a backoff, and the resource says so", async () => {
  const { client, endpoint } = await freshNamespace();
  const direct = connect(endpoint);
  const injector = new FaultInjector({
    onWrite() {},
    faultFor: ({ resource }) => (resource === "configmaps" ? "500" : undefined),
  });
  const send = injector.wrap((request, cancellation) => direct.parts.connections.send(request, cancellation));
  const { operator } = await operate(endpoint, Widget, finalizing, { client: direct.derive({}, { send }) });
  await client.create(Widget, { metadata: a });
  await expect.poll(() => operator.inspect().controllers[0].queue.failures(`${client.namespace}/a`)).toBeGreaterThan(4);
  await expect.poll(() => eventsIn(client)).toContainEqual(expect.stringMatching(/a 500 injected/));
});

test("a resource whose record cannot be read does not stay ready", async () => {
  const { client, endpoint } = await freshNamespace();
  const definition = { ...finalizing, filter: () => true };
  const { operator } = await operate(endpoint, Widget, definition);
  await client.create(Widget, { metadata: a });
  await expect.poll(readyOf(client)).toMatchObject({ status: "True" });
  await operator.stop();
  const { items } = await client.list(ConfigMap, {
    namespace: client.namespace,
    labelSelector: "kubewright.dev/record",
  });
  await merge(client, ConfigMap, items[0].metadata.name, { metadata: { labels: { "kubewright.dev/record": "v9" } } });
  await operate(endpoint, Widget, definition);
  await expect
    .poll(readyOf(client))
    .toMatchObject({ status: "False", message: expect.stringMatching(/cannot be read/) });
});

test("the record of a Secret holds no annotation, as tools copy the data there", async () => {
  const { client, endpoint } = await freshNamespace();
  const annotations = { "kapp.k14s.io/original": JSON.stringify({ stringData: { key: "hush" } }) };
  await client.create(Secret, { metadata: { ...a, annotations }, stringData: { key: "hush" } });
  await operate(endpoint, Secret, { finalizer, finalize: () => undefined, filter: () => true });
  await expect.poll(() => recordsIn(client)).toHaveLength(1);
  expect(JSON.stringify(await recordsIn(client))).not.toContain("hush");
});

test("a resource that another shard has just begun leaves nothing owed once it is finalized", async () => {
  const { client, endpoint } = await freshNamespace();
  const start = (shard) => operate(endpoint, Widget, finalizing, { labelSelector: `shard=${shard}` });
  const [east, west] = [await start("east"), await start("west")];
  await expect.poll(() => west.operator.inspect().controllers[0].isWorking).toBe(true);
  await client.create(Widget, { metadata: { ...a, labels: { shard: "east" } } });
  await expect.poll(readyOf(client)).toMatchObject({ status: "True" });
  await merge(client, Widget, "a", { metadata: { labels: { shard: "west" } } });
  await expect.poll(() => west.reports).not.toEqual([]);
  await expect.poll(() => east.operator.inspect().controllers[0].keys).toEqual([]);
  await east.operator.stop();
  await client.delete(Widget, a);
  await expect.poll(() => client.get(Widget, a)).toBeUndefined();
  await client.create(Widget, { metadata: { ...a, labels: { shard: "west" } } });
  await expect.poll(readyOf(client)).toMatchObject({ status: "True" });
});

test("an installation that was down while another removed their finalizer tells of the cleanup that it missed", async () => {
  const { client, endpoint } = await freshNamespace();
  const recordsNamespace = (await freshNamespace()).client.namespace;
  const start = (text, options) =>
    operate(endpoint, Widget, { ...finalizing, filter: ({ spec }) => spec.text === text }, options);
  const [east, west] = [await start("east"), await start("west", { recordsNamespace })];
  await client.create(Widget, { metadata: a, spec: { text: "east" } });
  await expect.poll(readyOf(client)).toMatchObject({ status: "True" });
  await merge(client, Widget, "a", { spec: { text: "west" } });
  await expect.poll(readyOf(client)).toMatchObject({ observedGeneration: 2 });
  await west.operator.stop();
  await client.delete(Widget, a);
  await expect.poll(() => recordsIn(client)).toEqual([]);
  const { logger } = await start("west", { recordsNamespace });
  await expect.poll(() => recordsIn(client, recordsNamespace)).toEqual([]);
  expect([east.logger.lines, logger.lines]).toEqual([
    [],
    [expect.stringMatching(/^error .*is given up.*Widget .*\/a/)],
  ]);
});

const incompressible = randomBytes(200_000).toString("base64");

// Each row gives a kind, the fields that put a resource in a zone, and how a filter reads that.
for (const [what, kind, inZone, zoneOf] of [
  ["a Secret's label", Secret, (zone) => ({ metadata: { labels: { zone } } }), (it) => it.metadata.labels.zone],
  [
    "a Secret's annotation",
    Secret,
    (zone) => ({ metadata: { annotations: { zone } } }),
    (it) => it.metadata.annotations.zone,
  ],
  ["a Secret's data", Secret, (zone) => ({ data: { zone: btoa(zone) } }), (it) => atob(it.data.zone)],
  ["a large resource", ConfigMap, (zone) => ({ data: { zone, incompressible } }), (it) => it.data.zone],
]) {
  /** The resource has passed the filter of "east", and fails every filter now. */
  async function afterLeavingEast() {
    const { client, endpoint } = await freshNamespace();
    const finalized = [];
    const start = (zone) =>
      operate(endpoint, kind, {
        finalizer,
        filter: (it) => zoneOf(it) === zone,
        finalize: () => void finalized.push(zone),
      });
    const { metadata, ...fields } = inZone("east");
    await client.create(kind, { metadata: { ...a, ...metadata }, data: { key: "aHVzaA==" }, ...fields });
    const east = await start("east");
    await expect.poll(() => east.reports).not.toEqual([]);
    await merge(client, kind, "a", inZone("none"));
    return { client, start, east, finalized };
  }

  test(`an installation that shares the records does not finalize what another had by ${what}`, async () => {
    const { client, start, east, finalized } = await afterLeavingEast();
    await east.operator.stop();
    await client.delete(kind, a);
    const west = await start("west");
    const hasRead = () => west.requests.some(({ path }) => path.includes("/kubewright-record-"));
    await expect.poll(hasRead).toBe(true);
    await expect.poll(() => west.operator.inspect().controllers[0].queue.busyKeys(0)).toEqual([]);
    expect(finalized).toEqual([]);
  });

  test(`an installation finalizes what it had by ${what}`, async () => {
    const { client, start, east, finalized } = await afterLeavingEast();
    // No record holds a Secret's data, so only the process that saw it pass can tell.
    if (what !== "a Secret's data") await east.operator.stop().then(() => start("east"));
    await client.delete(kind, a);
    await expect.poll(() => finalized).toEqual(["east"]);
  });
}

test("a filter that looks at every annotation of a Secret puts no copy of the data in the record", async () => {
  const { client, endpoint } = await freshNamespace();
  const annotations = { "kapp.k14s.io/original": JSON.stringify({ stringData: { key: "old-hush" } }), copy: "hush" };
  await client.create(Secret, { metadata: { ...a, annotations }, stringData: { key: "hush" } });
  const filter = (secret) => JSON.stringify(secret).length > 0;
  await operate(endpoint, Secret, { finalizer, finalize: () => undefined, filter });
  await expect.poll(() => recordsIn(client)).toHaveLength(1);
  expect(JSON.stringify(await recordsIn(client))).not.toMatch(/hush|aHVzaA/);
});

test("the finalize that a large resource is owed survives a restart", async () => {
  const { client, endpoint } = await freshNamespace();
  const texts = [];
  const definition = { finalizer, finalize: ({ data }) => void texts.push(data.text) };
  const text = Array.from({ length: 20_000 }, (_, index) => `setting-${index} = on`).join("\n");
  await client.create(ConfigMap, { metadata: a, data: { text } });
  const { operator, reports } = await operate(endpoint, ConfigMap, definition);
  await expect.poll(() => reports).not.toEqual([]);
  await operator.stop();
  await merge(client, ConfigMap, "a", { metadata: { finalizers: null } });
  await client.delete(ConfigMap, a);
  await operate(endpoint, ConfigMap, definition);
  await expect.poll(() => recordsIn(client)).toEqual([]);
  expect(texts.map((it) => it === text)).toEqual([true]);
});
