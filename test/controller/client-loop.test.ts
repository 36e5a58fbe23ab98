import { ConfigMap } from "kubewright/kinds";
import { expect, test } from "vitest";
import { ManualClock } from "../support/clock.js";
import { freshNamespace } from "../support/cluster.js";
import { Widget } from "../support/kinds.js";
import { eventsIn, merge, operate } from "../support/operators.js";

test.each([Widget, ConfigMap].map((kind) => [kind.kind, kind]))(
  "runs that rewrite a %s through ctx.client are slowed",
  async (_, kind) => {
    const { client, endpoint } = await freshNamespace();
    let count = 0;
    const reconcile = async (_, ctx) => {
      await ctx.get(ConfigMap, "a");
      await merge(ctx.client, kind, "a", { metadata: { annotations: { seen: `${count++}` } } });
    };
    await client.create(ConfigMap, { metadata: { name: "a" } });
    await operate(endpoint, Widget, { reads: [ConfigMap], reconcile }, { clock: new ManualClock() });
    await client.create(Widget, { metadata: { name: "a" } });
    await expect.poll(() => eventsIn(client)).toEqual([expect.stringMatching(/^Slowed: .*annotations.seen/)]);
    expect(count).toBeLessThan(15);
  },
);
