import { ConfigMap, Deployment, Secret } from "kubewright/kinds";
import { expect, test } from "vitest";
import { freshNamespace } from "../support/cluster.js";
import { Widget } from "../support/kinds.js";
import { merge, operate } from "../support/operators.js";
import { runWidgets, sandboxTest, times } from "../support/sandbox.js";

/** Too large to be kept as a spare. */
const bulk = "x".repeat(300_000);
const CROWD = 16;

const crowd = (client, labels) =>
  times(CROWD, (n) => client.create(ConfigMap, { metadata: { name: `c${n}`, labels }, data: { bulk, n: `${n}` } }));
const wholeIn = ({ watches }) =>
  watches
    .find(({ spec }) => spec.kind === ConfigMap)
    .objects.flatMap(({ metadata, data }) => (data ? metadata.name : []))
    .sort();
const fetchesIn = (requests) =>
  requests.filter(
    ({ method, path, watch, headers }) =>
      method === "GET" && path.includes("configmaps") && !watch && !headers.accept.includes("Partial"),
  );

sandboxTest(
  "only what the last run read is kept whole, with no right to get, and it is still subscribed to",
  async (sandbox) => {
    const { client } = sandbox;
    await crowd(client);
    const widgets = await runWidgets(sandbox, {
      reads: [ConfigMap],
      reconcile: async ({ spec }, ctx) => ctx.status.set({ note: (await ctx.require(ConfigMap, spec.text)).data.n }),
    });
    const noteAfter = async (change) => {
      await change;
      await sandbox.settle();
      return (await widgets.get()).status.note;
    };
    expect(await noteAfter(widgets.create("a", { text: "c1" }))).toBe("1");
    expect(await noteAfter(merge(client, ConfigMap, "c2", { data: { n: "unread" } }))).toBe("1");
    expect(wholeIn(widgets.inspect())).toEqual(["c1"]);
    expect(await noteAfter(merge(client, ConfigMap, "c1", { data: { n: "changed" } }))).toBe("changed");
    expect(await noteAfter(widgets.edit({ text: "c2" }))).toBe("unread");
    expect(wholeIn(widgets.inspect())).toEqual(["c2"]);
    expect(widgets.runs).toHaveLength(3);
    expect(sandbox.logs).toEqual([]);
  },
);

sandboxTest(
  "a filter sees whole objects, also after a gap in the watch, and they go with the list",
  async (sandbox) => {
    const { client } = sandbox;
    await crowd(client);
    const widgets = await runWidgets(sandbox, {
      reads: [ConfigMap],
      async reconcile(_, ctx) {
        const found = await ctx.list(ConfigMap, { filter: ({ data }) => data.n === "3" });
        ctx.status.set({ note: found.map(({ metadata }) => metadata.name).join() });
      },
    });
    await widgets.create();
    await expect.poll(widgets.get).toMatchObject({ status: { note: "c3" } });
    const { injector } = sandbox.operators[0];
    injector.pauseWatches();
    await merge(client, ConfigMap, "c4", { data: { n: "3" } });
    injector.expireWatches();
    await expect.poll(widgets.get).toMatchObject({ status: { note: "c3,c4" } });
    await client.delete(Widget, { name: "a" });
    await expect.poll(() => wholeIn(widgets.inspect())).toEqual([]);
  },
);

test("a read that misses is as fresh as the server, even if the watch is behind", async () => {
  const { client, endpoint } = await freshNamespace();
  await crowd(client, { set: "all" });
  const [seen, enqueues] = [[], []];
  const { injector, reports, requests } = await operate(endpoint, Widget, {
    reads: [ConfigMap],
    setup: ({ enqueue }) => void enqueues.push(enqueue),
    async reconcile(_, ctx) {
      if (reports.length > 0) seen.push(await ctx.list(ConfigMap, { labelSelector: { set: "all" } }));
    },
  });
  const { metadata } = await client.create(Widget, { metadata: { name: "a" } });
  await expect.poll(() => reports).toHaveLength(1);
  injector.pauseWatches();
  await client.delete(ConfigMap, { name: "c0" });
  await merge(client, ConfigMap, "c1", { metadata: { labels: { set: "other" } } });
  await merge(client, ConfigMap, "c10", { data: { n: "changed" } });
  requests.length = 0;
  enqueues[0](metadata);
  await expect.poll(() => seen).toHaveLength(1);
  expect(seen[0]).toHaveLength(CROWD - 2);
  expect(seen[0][0].data.n).toBe("changed");
  // One list, and one request for each of the two that it lacked.
  expect(fetchesIn(requests)).toHaveLength(3);
});

test("a fetch by name keeps the cache's selector, and an object that left it can come back", async () => {
  const { client, endpoint } = await freshNamespace();
  await crowd(client, { in: "yes" });
  const [seen, enqueues] = [[], []];
  const { injector, reports, requests } = await operate(endpoint, Widget, {
    reads: [{ of: ConfigMap, labelSelector: "in=yes" }],
    setup: ({ enqueue }) => void enqueues.push(enqueue),
    async reconcile(_, ctx) {
      if (reports.length > 0) seen.push((await ctx.get(ConfigMap, "c1"))?.data.n);
    },
  });
  const { metadata } = await client.create(Widget, { metadata: { name: "a" } });
  await expect.poll(() => reports).toHaveLength(1);
  injector.pauseWatches();
  await merge(client, ConfigMap, "c1", { metadata: { labels: { in: "no" } } });
  enqueues[0](metadata);
  await expect.poll(() => seen).toEqual([undefined]);
  const selectors = fetchesIn(requests).map(({ path }) => new URLSearchParams(path.split("?")[1]).get("labelSelector"));
  expect(new Set(selectors)).toEqual(new Set(["in=yes"]));

  await merge(client, ConfigMap, "c1", { metadata: { labels: { in: "yes" } } });
  injector.expireWatches();
  await expect.poll(() => seen.at(-1)).toBe("1");
});

test.each([
  ["a small cluster needs no request for a read", 0],
  ["in a crowd, one list fetches the children", CROWD],
])("after a restart, %s", async (_, crowded) => {
  const { client, endpoint } = await freshNamespace();
  if (crowded) await crowd(client);
  await times(30, (n) => client.create(Widget, { metadata: { name: `w${n}` } }));
  await times(30, (n) => client.create(ConfigMap, { metadata: { name: `w${n}-source` } }));
  const definition = {
    owns: [ConfigMap],
    async reconcile({ metadata }, ctx) {
      if (!crowded) await ctx.require(ConfigMap, `${metadata.name}-source`);
      await ctx.apply(ConfigMap, { data: { a: "b" } });
    },
  };
  const first = await operate(endpoint, Widget, definition);
  await expect.poll(() => first.reports).toHaveLength(30);
  await first.operator.stop();
  const { reports, requests, writes } = await operate(endpoint, Widget, definition);
  await expect.poll(() => reports).toHaveLength(30);
  expect(writes).toEqual([]);
  // A sample, and then the list.
  expect(fetchesIn(requests)).toHaveLength(2);
});

test("writes and workloads keep no bodies, and a workload's kind has one watch", async () => {
  const { client, endpoint } = await freshNamespace();
  await crowd(client);
  const { operator, requests } = await operate(endpoint, Widget, { writes: [ConfigMap], workloads: [Deployment] });
  await client.create(Widget, { metadata: { name: "a" } });
  await expect.poll(() => operator.inspect().watches[0].objects).toHaveLength(1);
  expect(wholeIn(operator.inspect())).toEqual([]);
  expect(requests.filter(({ path, watch }) => watch && path.includes("deployments"))).toHaveLength(1);
});

sandboxTest("a filter of Secrets gets all of their metadata", async (sandbox) => {
  const annotations = { wanted: "yes", bulk: "x".repeat(262_000) };
  await sandbox.client.create(Secret, { metadata: { name: "s", annotations }, stringData: { a: "b" } });
  const widgets = await runWidgets(sandbox, {
    reads: [Secret],
    async reconcile(_, ctx) {
      const [found] = await ctx.list(Secret, { filter: ({ metadata }) => metadata.annotations?.wanted === "yes" });
      ctx.status.set({ note: atob(found.data.a) });
    },
  });
  await widgets.create();
  await expect.poll(widgets.get).toMatchObject({ status: { note: "b" } });
});
