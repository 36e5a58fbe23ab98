import { Deployment, Secret } from "kubewright/kinds";
import { expect, test } from "vitest";
import { freshNamespace } from "../support/cluster.js";
import { Widget } from "../support/kinds.js";
import { operate } from "../support/operators.js";
import { deploymentSpec, runWidgets, sandboxTest } from "../support/sandbox.js";

const a = { name: "a" };
const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

test("a filter sees a Secret however it looks at it, and one that looks only at metadata fetches no other", async () => {
  const { client, endpoint } = await freshNamespace();
  const metadata = { name: "wanted", annotations: { [LAST_APPLIED]: "{}" } };
  await client.create(Secret, { metadata, type: "example.com/x", stringData: { key: "value" } });
  await client.create(Secret, { metadata: { name: "other", annotations: { note: "x" } } });
  const filters = {
    field: ({ type }) => type === "example.com/x",
    rest: ({ metadata: _metadata, ...rest }) => rest.type === "example.com/x",
    in: (secret) => "data" in secret,
    hasOwn: (secret) => Object.hasOwn(secret, "data"),
    keys: (secret) => Object.keys(secret).includes("data"),
    json: (secret) => JSON.stringify(secret).includes("example.com/x"),
    clone: (secret) => structuredClone(secret).type === "example.com/x",
    annotation: (secret) => secret.metadata.annotations[LAST_APPLIED] !== undefined,
    metadata: ({ metadata: { name, annotations } }) => name === "wanted" && !annotations.note,
  };
  const [found, fetched] = [{}, {}];
  const { requests, reports } = await operate(endpoint, Widget, {
    reads: [Secret],
    async reconcile(_, ctx) {
      for (const [name, filter] of Object.entries(filters)) {
        const before = requests.length;
        found[name] = (await ctx.list(Secret, { filter })).map((it) => it.metadata.name).join();
        fetched[name] = requests.slice(before).filter(({ path }) => path.includes("/secrets/")).length;
      }
    },
  });
  await client.create(Widget, { metadata: a });
  await expect.poll(() => reports.length).toBeGreaterThan(0);
  expect(found).toEqual(Object.fromEntries(Object.keys(filters).map((name) => [name, "wanted"])));
  expect(fetched.metadata).toBe(1);
});

sandboxTest("our label shows in nothing that a run is given, and an update keeps it", async (sandbox) => {
  const labels = { app: "a" };
  const seen = {};
  const note = (name) => (object) => {
    seen[name] = { ...object.metadata.labels };
    return true;
  };
  const widgets = await runWidgets(sandbox, {
    owns: [Deployment, Secret],
    writes: [Deployment],
    workloads: [Deployment],
    async reconcile(_, ctx) {
      note("apply")(await ctx.apply(Deployment, { metadata: { labels }, spec: deploymentSpec("app", 0) }));
      await ctx.apply(Secret, { metadata: { labels } });
      for (const kind of [Deployment, Secret]) {
        note(`get ${kind.kind}`)(await ctx.get(kind, "a"));
        note(`require ${kind.kind}`)(await ctx.require(kind, "a"));
        note(`list ${kind.kind}`)((await ctx.list(kind, { filter: note(`filter ${kind.kind}`) }))[0]);
        note(`children ${kind.kind}`)((await ctx.children(kind))[0]);
      }
      await ctx.updateWorkload(Deployment, "a", note("workload draft"));
      const updated = await ctx.update(Deployment, "a", (draft) => {
        note("draft")(draft);
        draft.metadata.labels = labels;
        draft.spec.minReadySeconds = 1;
      });
      note("update")(updated);
    },
  });
  await runWidgets(sandbox, {
    kind: Deployment,
    filter: note("own filter"),
    reconcile: (it) => void note("resource")(it),
  });
  await widgets.create();
  await sandbox.settle();
  expect(Object.values(seen)).toEqual(Array(16).fill(labels));
  expect((await sandbox.client.get(Deployment, a)).metadata.labels).toEqual({
    ...labels,
    "kubewright.dev/applied-by": "widget",
  });
});
