import { defineController } from "kubewright";
import { ConfigMap } from "kubewright/kinds";
import { checkConvergence } from "kubewright/testing";
import { expect, test } from "vitest";
import { Widget } from "../support/kinds.js";

const check = (dataOf, replay) =>
  checkConvergence({
    replay,
    controllers: [
      defineController(Widget, {
        remote: { owns: [ConfigMap] },
        async reconcile(_, ctx) {
          await (await ctx.cluster({ secret: "edge" })).apply(ConfigMap, { data: dataOf() });
        },
      }),
    ],
    scenario: {
      async create(sandbox) {
        await sandbox.secondCluster({ secret: "edge" });
        // It has the name of the child there.
        await sandbox.client.create(ConfigMap, { metadata: { name: "a" } });
        await sandbox.client.create(Widget, { metadata: { name: "a" } });
      },
    },
  });

test.each(["crash-after@create/apply:configmaps#1", "hand-edit@create"])(
  "a remote child survives %s",
  async (fault) => {
    expect((await check(() => ({ there: "1" }), fault)).injected).toEqual([fault]);
  },
);

test("a write at rest in a second cluster fails the check", async () => {
  let runs = 0;
  await expect(check(() => ({ runs: `${runs++}` }))).rejects.toThrow(/a write at rest.*data.runs/);
});
