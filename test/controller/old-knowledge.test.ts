import { ConfigMap } from "kubewright/kinds";
import { expect, test } from "vitest";
import { ManualClock } from "../support/clock.js";
import { freshNamespace, relayTo } from "../support/cluster.js";
import { Widget } from "../support/kinds.js";
import { merge, operate } from "../support/operators.js";

const a = { name: "a" };
const leaderElection = { retryPeriodMs: 100 };
const applyText = async ({ spec }, ctx) => void (await ctx.apply(ConfigMap, { data: { text: spec.text } }));
const isList = ({ method, path, watch }) => method === "GET" && !watch && /widgets\?/.test(path);

test("a new leader whose watches are behind runs nothing that is out of date", async () => {
  const { client, endpoint } = await freshNamespace();
  for (const name of ["a", "gone"]) await client.create(Widget, { metadata: { name }, spec: { text: "old" } });
  const definition = { owns: [ConfigMap], reconcile: applyText };
  const leader = await operate(endpoint, Widget, definition, { leaderElection });
  await expect.poll(() => leader.reports).toHaveLength(2);
  const standby = await operate(endpoint, Widget, definition, { leaderElection });
  standby.injector.pauseWatches();
  await client.delete(Widget, { name: "gone" });
  await merge(client, Widget, "a", { spec: { text: "new" } });
  await expect.poll(async () => (await client.get(ConfigMap, a)).data.text).toBe("new");

  await leader.operator.stop();
  await expect.poll(() => standby.reports).not.toEqual([]);
  expect(standby.reports.map(({ object }) => object.spec.text)).toEqual(["new"]);
  // Nobody led before the first, so its one list was enough.
  expect(leader.requests.filter(isList)).toHaveLength(1);
});

test("catching up ends an informer's backoff", async () => {
  const { client, endpoint } = await freshNamespace();
  const relay = await relayTo(endpoint.server);
  const clock = new ManualClock();
  const leader = await operate(endpoint, Widget, {}, { leaderElection });
  await expect.poll(() => leader.logger.lines).toEqual([expect.stringContaining("Leading")]);
  const standby = await operate({ ...endpoint, server: relay.server }, Widget, {}, { leaderElection, clock });
  await expect.poll(() => clock.pending[0]).toBeLessThanOrEqual(100);
  await expect.poll(() => clock.pending.at(-1)).toBeGreaterThan(300_000);
  relay.cut();
  await expect.poll(() => standby.logger.lines.at(-1)).toContain("A list or watch failed");
  await client.create(Widget, { metadata: a });
  await leader.operator.stop();
  // Enough for one try at the Lease, and far less than the backoff.
  clock.advance(100);
  await expect.poll(() => standby.reports).toHaveLength(1);
});

test.each([
  ["changed", (client) => merge(client, Widget, "a", { spec: { text: "new" } })],
  ["is being deleted", (client) => client.delete(Widget, a)],
])("an apply that meets a newer child leaves it, if the resource has %s", async (_, change) => {
  const { client, endpoint } = await freshNamespace();
  const enqueues = [];
  const { injector, reports, writes } = await operate(endpoint, Widget, {
    owns: [ConfigMap],
    setup: ({ enqueue }) => void enqueues.push(enqueue),
    reconcile: async ({ spec }, ctx) =>
      void (await ctx.apply(ConfigMap, { data: { text: spec.text, run: `${reports.length}` } })),
  });
  const { metadata } = await client.create(Widget, {
    metadata: { ...a, finalizers: ["example.com/hold"] },
    spec: { text: "old" },
  });
  await expect.poll(() => reports).toHaveLength(1);
  injector.pauseWatches();
  await change(client);
  await merge(client, ConfigMap, "a", { data: { text: "new" } });
  writes.length = 0;
  enqueues[0](metadata);
  await expect.poll(() => reports[1]?.result).toMatchObject({ requeue: true });
  expect(writes.map(({ body }) => body.data.text)).not.toContain("old");
  expect((await client.get(ConfigMap, a)).data.text).toBe("new");
});

test("a cached object that a live read does not find, and whose delete never comes, causes a list", async () => {
  const { client, endpoint } = await freshNamespace();
  const clock = new ManualClock();
  const clients = [];
  await client.create(Widget, { metadata: a });
  const { injector, operator } = await operate(
    endpoint,
    Widget,
    { setup: (given) => void clients.push(given.client) },
    { clock },
  );
  injector.pauseWatches();
  await client.delete(Widget, a);
  await clients[0].get(Widget, a);
  clock.advance(10_000);
  await expect.poll(() => operator.inspect().watches[0].objects).toEqual([]);
});

test.each([
  ["apply", (ctx) => ctx.apply(ConfigMap, { data: { text: "stale" } })],
  ["prune", (ctx) => ctx.prune()],
])("a slow run's %s leaves a child that was written for a newer resource", async (_, act) => {
  const { client, endpoint } = await freshNamespace();
  const { reports, writes } = await operate(endpoint, Widget, {
    owns: [ConfigMap],
    async reconcile(widget, ctx) {
      if (widget.spec.text !== "stale") return applyText(widget, ctx);
      await merge(client, Widget, "a", { spec: { text: "new" } });
      await merge(client, ConfigMap, "a", { data: { text: "new" } });
      await expect.poll(() => ctx.get(ConfigMap, "a")).toMatchObject({ data: { text: "new" } });
      await act(ctx);
    },
  });
  await client.create(Widget, { metadata: a, spec: { text: "first" } });
  await expect.poll(() => reports).toHaveLength(1);
  await merge(client, Widget, "a", { spec: { text: "stale" } });
  await expect.poll(() => reports.at(-1).object.spec.text).toBe("new");
  expect(writes.filter(({ verb }) => verb !== "patch").map(({ verb, body }) => body.data?.text ?? verb)).toEqual([
    "first",
    "new",
  ]);
});

test("a run's own write to its resource does not keep it from repairing a child", async () => {
  const { client, endpoint } = await freshNamespace();
  let runs = 0;
  await operate(endpoint, Widget, {
    owns: [ConfigMap],
    writes: [Widget],
    async reconcile(_, ctx) {
      runs++;
      await ctx.update(Widget, "a", (draft) => {
        draft.metadata.annotations = { run: `${runs}` };
      });
      await ctx.apply(ConfigMap, { metadata: { labels: { made: runs > 1 ? "again" : "first" } } });
      if (runs === 1) await client.delete(ConfigMap, a);
    },
  });
  await client.create(Widget, { metadata: a });
  await expect.poll(() => client.get(ConfigMap, a)).toMatchObject({ metadata: { labels: { made: "again" } } });
});
