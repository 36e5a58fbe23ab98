import { findCondition } from "kubewright";
import { ConfigMap } from "kubewright/kinds";
import { expect, test } from "vitest";
import { freshNamespace } from "../support/cluster.js";
import { Widget } from "../support/kinds.js";
import { merge, operate } from "../support/operators.js";

const a = { name: "a" };

/** The child is wanted if `wants(labels)`. The first edit starts a run, and each of the others lands during one. */
async function play(first, edits, wants) {
  const { client, endpoint } = await freshNamespace();
  const left = [];
  const edit = () => left.length > 0 && merge(client, Widget, "a", { metadata: { labels: left.shift() } });
  const { reports, writes } = await operate(endpoint, Widget, {
    owns: [ConfigMap],
    readyCondition: "Ready",
    async reconcile({ metadata }, ctx) {
      await edit();
      if (wants(metadata.labels)) await ctx.apply(ConfigMap, {});
      await ctx.prune();
    },
  });
  await client.create(Widget, { metadata: { ...a, labels: first } });
  await expect.poll(() => reports).toHaveLength(1);
  left.push(...edits);
  await edit();
  await expect.poll(() => left.length === 0 && reports.length > edits.length).toBe(true);
  return {
    deletes: writes.filter(({ verb }) => verb === "delete"),
    readiness: writes.flatMap(({ body }) => findCondition(body, "Ready") ?? []),
  };
}

const beats = (count) => Array.from({ length: count }, (_, index) => ({ beat: `b${index}` }));

test("a label that calls a deletion off is heeded, though another keeps changing", async () => {
  const edits = [{ keep: "no" }, ...beats(2), { beat: "last", keep: "please" }];
  expect((await play({ keep: "yes" }, edits, ({ keep }) => keep !== "no")).deletes).toEqual([]);
});

test("a label that keeps changing is heeded when it returns to the value that wanted the child", async () => {
  const edits = ["silver", "bronze", "tin", "gold"].map((tier) => ({ tier }));
  expect((await play({ tier: "gold" }, edits, ({ tier }) => tier === "gold")).deletes).toEqual([]);
});

test("values that runs have seen only apart prove nothing together", async () => {
  const edits = [{ x: "on" }, { x: "off", y: "on" }, { x: "on" }];
  expect((await play({ x: "off", y: "off" }, edits, ({ x, y }) => x === y)).deletes).toEqual([]);
});

test("a resource in which something else changes during every run keeps its child, and says why", async () => {
  const edits = [{ keep: "no" }, ...beats(8).map(({ beat }) => ({ [beat]: "new" }))];
  const { readiness } = await play({ keep: "yes" }, edits, ({ keep }) => keep === "yes");
  expect(readiness).toContainEqual(
    expect.objectContaining({
      status: "False",
      reason: "KeepsChanging",
      message: expect.stringMatching(/last in metadata.labels.b7, so it is not safe to delete ConfigMap/),
    }),
  );
});
