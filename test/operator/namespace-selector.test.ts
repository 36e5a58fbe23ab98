import { ConfigMap, Namespace } from "kubewright/kinds";
import { expect, test } from "vitest";
import { freshNamespace, unique } from "../support/cluster.js";
import { Widget } from "../support/kinds.js";
import { eventsIn, merge, operate } from "../support/operators.js";
import { startProvider } from "../support/provider.js";

const a = { name: "a" };

async function setUp(more) {
  const [home, one, two] = await Promise.all([freshNamespace(), freshNamespace(), freshNamespace()]);
  const [key, finalized] = [unique("served"), []];
  const label = (place, value) =>
    merge(home.client, Namespace, place.namespace, { metadata: { labels: { [key]: value } } });
  const definition = {
    owns: [ConfigMap],
    finalizer: `example.com/${key}`,
    reconcile: async ({ spec }, ctx) => void (await ctx.apply(ConfigMap, { data: { text: spec.text } })),
    finalize: ({ metadata }) => void finalized.push(metadata.namespace),
    ...more,
  };
  for (const { client } of [one, two]) await client.create(Widget, { metadata: a, spec: { text: "1" } });
  const start = (namespaceSelector = key) =>
    operate(home.endpoint, Widget, definition, { namespaces: undefined, namespaceSelector });
  return {
    home,
    one,
    two,
    label,
    finalized,
    start,
    textIn: async ({ client }) => (await client.get(ConfigMap, a))?.data.text,
  };
}

const watched = (operator) => [...new Set(operator.inspect().watches.map(({ namespace }) => namespace))];

test("namespaces join and leave, and one that leaves is no deletion and is reported", async () => {
  const { one, two, label, finalized, start, textIn } = await setUp();
  const { operator, logger } = await start();
  expect([operator.problems(), watched(operator)]).toEqual([[], []]);
  await label(one, "yes");
  await expect.poll(() => textIn(one)).toBe("1");
  expect(await textIn(two)).toBeUndefined();

  await Promise.all([label(one, null), label(two, "yes")]);
  await expect.poll(() => watched(operator)).toEqual([two.namespace]);
  await expect
    .poll(() => eventsIn(one.client))
    .toEqual([expect.stringMatching(/^LeftSelector: .*deleting it will hang/)]);
  expect(logger.lines.join()).toContain(`Widget ${one.namespace}/a`);
  await one.client.delete(Widget, a);
  await merge(two.client, Widget, "a", { spec: { text: "2" } });
  await expect.poll(() => textIn(two)).toBe("2");
  expect([finalized, operator.inspect().controllers[0].keys]).toEqual([[], [`${two.namespace}/a`]]);

  await label(one, "yes");
  await expect.poll(() => one.client.get(Widget, a)).toBeUndefined();
  expect(finalized).toEqual([one.namespace]);
});

test("a namespace that left while no operator ran is reported", async () => {
  const { one, label, start, textIn } = await setUp();
  await label(one, "yes");
  const first = await start();
  await expect.poll(() => textIn(one)).toBe("1");
  await first.operator.stop();
  await label(one, null);
  await start();
  await expect.poll(() => eventsIn(one.client)).toEqual([expect.stringContaining("outside namespaceSelector")]);
});

test.each(["running", "stopped"])(
  "a namespace that left and is deleted leaves no record, with the operator %s",
  async (state) => {
    const { provider, Bucket } = await startProvider("key");
    const reconcile = async ({ metadata }, ctx) => void (await ctx.ensure(Bucket, { name: metadata.namespace }));
    const { home, one, two, label, start } = await setUp({ externals: [Bucket], reconcile });
    const kept = async () => JSON.stringify((await home.client.list(ConfigMap, { namespace: home.namespace })).items);
    await Promise.all([label(one, "yes"), label(two, "yes")]);
    let running = await start();
    await expect.poll(() => running.reports.filter(({ reachedEnd }) => reachedEnd).length).toBeGreaterThan(1);
    await expect.poll(() => provider.names).toHaveLength(2);
    await Promise.all([label(one, null), label(two, null)]);
    await expect.poll(() => watched(running.operator)).toEqual([]);
    if (state === "stopped") await running.operator.stop();
    for (const { client } of [one, two]) {
      await merge(client, Widget, "a", { metadata: { finalizers: null } });
      await client.delete(Widget, a);
    }
    await home.client.delete(Namespace, { name: one.namespace });
    if (state === "stopped") running = await start();
    await expect.poll(kept, { timeout: 20_000 }).not.toContain(one.namespace);
    expect(await kept()).toContain(two.namespace);
    expect(running.logger.lines.join()).toMatch(new RegExp(`were not deleted.*bucket ${one.namespace}`));
    expect(provider.names).toHaveLength(2);
  },
);

test("a finalize that one installation owes is not given up by another that shares its records", async () => {
  const { home, one, label, start, finalized, textIn } = await setUp();
  const kept = async () => JSON.stringify((await home.client.list(ConfigMap, { namespace: home.namespace })).items);
  await label(one, "yes");
  const first = await start();
  await expect.poll(() => textIn(one)).toBe("1");
  // It keeps the namespace from going.
  await one.client.create(ConfigMap, { metadata: { name: "held", finalizers: ["example.com/held"] } });
  await first.operator.stop();
  await merge(one.client, Widget, "a", { metadata: { finalizers: null } });
  await one.client.delete(Widget, a);
  await home.client.delete(Namespace, { name: one.namespace });
  expect(await kept()).toContain("if-gone");

  const other = await start(unique("other"));
  const isNamed = () => /Widget \S+\/a/.test(other.logger.lines.filter((it) => it.includes("finalize")).join());
  await expect.poll(async () => isNamed() || !(await kept()).includes("if-gone")).toBe(true);
  expect(await kept()).toContain("if-gone");
  await start();
  await expect.poll(() => finalized).toEqual([one.namespace]);
  await merge(one.client, ConfigMap, "held", { metadata: { finalizers: null } });
});

test("a list of all namespaces follows them, and is never turned away by one that is joining", async () => {
  const seen = [];
  const { one, two, label, start } = await setUp({
    reads: [Widget],
    reconcile: async (_, ctx) => void seen.push((await ctx.list(Widget, { allNamespaces: true })).length),
  });
  await label(one, "yes");
  const { reports } = await start();
  await expect.poll(() => seen.at(-1)).toBe(1);
  await label(two, "yes");
  await expect.poll(() => seen.filter((it) => it === 2).length).toBeGreaterThanOrEqual(2);
  await label(two, null);
  await expect.poll(() => seen.at(-1)).toBe(1);
  expect(reports.flatMap(({ unready, error }) => unready ?? error ?? [])).toEqual([]);
});

test("a namespace that joins runs no resource of another, though an optional kind is absent", async () => {
  const Absent = { ...Widget, apiVersion: "absent.example.com/v1", kind: "Absent", plural: "absents" };
  const seen = [];
  const { one, two, label, start } = await setUp({
    reads: [{ of: Absent, optional: true }],
    reconcile: ({ metadata }, ctx) => void seen.push([metadata.namespace, ctx.has(Absent)]),
  });
  await label(one, "yes");
  const { reports } = await start();
  await expect.poll(() => reports).toHaveLength(1);
  await label(two, "yes");
  await expect.poll(() => seen.at(-1)[0]).toBe(two.namespace);
  expect(seen).toEqual([one, two].map(({ namespace }) => [namespace, false]));
});

test("a cluster-scoped resource gets its child once the child's namespace joins, and none is pruned when it leaves", async () => {
  const [home, place, key] = [await freshNamespace(), await freshNamespace(), unique("served")];
  const label = (value) => merge(home.client, Namespace, place.namespace, { metadata: { labels: { [key]: value } } });
  const definition = {
    owns: [ConfigMap],
    filter: ({ metadata }) => metadata.name === home.namespace,
    async reconcile(_, ctx) {
      await ctx.apply(ConfigMap, { metadata: { ...a, namespace: place.namespace } });
      await ctx.prune();
    },
  };
  const options = { namespaces: undefined, namespaceSelector: key };
  const { reports } = await operate(home.endpoint, Namespace, definition, options);
  await expect.poll(() => reports.at(-1)?.error).toBeDefined();
  await label("yes");
  await expect.poll(() => reports.at(-1).error).toBeUndefined();
  await label(null);
  await expect.poll(() => reports.at(-1).error).toBeDefined();
  expect(await place.client.get(ConfigMap, a)).toBeDefined();
});
