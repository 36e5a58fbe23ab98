import { expect } from "vitest";
import { Widget } from "./kinds.js";
import { runBundles } from "./bundles.js";
import { summary } from "./sandbox.js";

/** Applies the objects as one bundle, which must then rest, survive a restart, and go. Gives its ready condition. */
export async function liveAndGo(sandbox, objects, rbac = []) {
  let applied = [];
  const options = {
    rbac,
    async reconcile(_, ctx) {
      applied = await ctx.applyAll(objects, { asOperator: true });
      ctx.readyWhen(...applied);
      await ctx.prune();
    },
  };
  const first = await runBundles(sandbox, options);
  await first.make([]);
  const ready = await first.ready();
  expect(applied.length, ready.message).toBe(objects.filter(Boolean).length);

  sandbox.writes.length = 0;
  first.runs.length = 0;
  sandbox.operators[0].rerunAll();
  await sandbox.settle();
  expect([first.runs, summary(sandbox.writes)], "at rest").toEqual([["a"], []]);

  await first.stop();
  sandbox.writes.length = 0;
  const second = await runBundles(sandbox, options);
  await sandbox.settle();
  expect(summary(sandbox.writes), "at a restart").toEqual([]);
  expect(second.runs).not.toEqual([]);

  const kinds = second.inspect().watches.map(({ spec }) => spec.kind);
  await sandbox.client.delete(Widget, { name: "a" });
  await second.gone();
  for (const { apiVersion, kind, metadata } of applied) {
    const served = kinds.find((it) => it.apiVersion === apiVersion && it.kind === kind);
    expect(await sandbox.client.get(served, metadata), `${kind} ${metadata.name}`).toBeUndefined();
  }
  return ready;
}
