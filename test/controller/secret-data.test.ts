import { randomBytes } from "node:crypto";
import { buffer } from "node:stream/consumers";
import { getHeapSnapshot } from "node:v8";
import { Secret } from "kubewright/kinds";
import { expect, test } from "vitest";
import { connect, freshNamespace } from "../support/cluster.js";
import { defineController, startOperator } from "kubewright";
import { Widget } from "../support/kinds.js";

test("the data of a Secret that was applied and read is not on the heap after the run", async () => {
  const { client, endpoint, namespace } = await freshNamespace();
  // Bytes lie outside the heap, so the test's own copy is not found.
  const password = randomBytes(24);
  const controller = defineController(Widget, {
    owns: [Secret],
    async reconcile(_, ctx) {
      await ctx.apply(Secret, { data: { password: password.toString("base64") } });
      // The filter stays subscribed, and holds on to ctx.
      ctx.status.set({ note: `${(await ctx.list(Secret, { filter: () => Boolean(ctx) })).length}` });
    },
  });
  const operator = await startOperator({
    controllers: [controller],
    client: connect(endpoint),
    namespaces: [namespace],
  });
  try {
    await client.create(Widget, { metadata: { name: "a" } });
    await expect.poll(async () => (await client.get(Widget, { name: "a" })).status?.note).toBe("1");
    const control = randomBytes(24).toString("base64");
    const heap = await buffer(getHeapSnapshot());
    expect(heap.includes(control)).toBe(true);
    expect(heap.includes(password.toString("base64"))).toBe(false);
  } finally {
    await operator.stop();
  }
});
