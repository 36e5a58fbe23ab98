import { defineController } from "kubewright";
import { ConfigMap } from "kubewright/kinds";
import { checkConvergence } from "kubewright/testing";
import { expect, test } from "vitest";
import { Widget } from "../support/kinds.js";

/** The child there has the name of the one here. */
const check = (dataOf, replay) =>
  checkConvergence({
    replay,
    controllers: [
      defineController(Widget, {
        owns: [ConfigMap],
        remote: { owns: [ConfigMap] },
        async reconcile(_, ctx) {
          await (await ctx.cluster({ secret: "edge" })).apply(ConfigMap, { data: dataOf() });
          await ctx.apply(ConfigMap, { data: { here: "1" } });
        },
      }),
    ],
    scenario: {
      async create(sandbox) {
        await sandbox.secondCluster({ secret: "edge" });
        await sandbox.client.create(Widget, { metadata: { name: "a" } });
      },
    },
  });

test("faults strike the writes to a second cluster, and its children are tampered with", async () => {
  const { injected, notReached } = await check(() => ({ there: "1" }), undefined);
  expect([injected, notReached]).toEqual([[], []]);
});

test("a write at rest in a second cluster fails the check", async () => {
  let runs = 0;
  await expect(check(() => ({ runs: `${runs++}` }))).rejects.toThrow(/a write at rest.*data.runs/);
});
