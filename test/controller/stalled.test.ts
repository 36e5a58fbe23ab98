import { TerminalError } from "kubewright";
import { CustomResourceDefinition } from "kubewright/kinds";
import { expect } from "vitest";
import { toyKind } from "../support/bundles.js";
import { Widget } from "../support/kinds.js";
import { runWidgets, sandboxTest } from "../support/sandbox.js";

function failAsAsked({ spec }) {
  if (spec.text === "terminal") throw new TerminalError("It is wrong.", { reason: "Wrong" });
  if (spec.text === "passing") throw new Error("It is down.");
}

const conditionsOf = async (widgets) =>
  ((await widgets.get()).status?.conditions ?? []).map((it) => `${it.type} ${it.status} ${it.reason}`).toSorted();

async function start(sandbox, options) {
  const widgets = await runWidgets(sandbox, { readyCondition: "Ready", reconcile: failAsAsked, ...options });
  await widgets.create("a", { text: "terminal" });
  await sandbox.settle();
  return widgets;
}

sandboxTest("Stalled lasts as long as the terminal error, and a restart leaves it", async (sandbox) => {
  const first = await start(sandbox);
  expect(await conditionsOf(first)).toEqual(["Ready False Wrong", "Stalled True Wrong"]);
  await first.stop();
  sandbox.writes.length = 0;
  const second = await runWidgets(sandbox, { readyCondition: "Ready", reconcile: failAsAsked });
  await sandbox.settle();
  expect([second.runs, sandbox.writes]).toEqual([["a"], []]);
  await second.edit({ text: "passing" });
  await expect.poll(() => conditionsOf(second)).toEqual(["Ready False ReconcileFailed"]);
});

sandboxTest("a CRD that refuses Stalled still gets the error in its ready condition", async (sandbox) => {
  const open = (properties) => ({ type: "object", "x-kubernetes-preserve-unknown-fields": true, properties });
  const conditions = { type: "array", items: open({ type: { type: "string", enum: ["Ready"] } }) };
  const schema = { openAPIV3Schema: open({ status: open({ conditions }) }) };
  const { crd, Kind } = toyKind(sandbox, "Toy", ["v1"], { schema, subresources: { status: {} } });
  await sandbox.client.create(CustomResourceDefinition, crd);
  await sandbox.waitFor(() => sandbox.client.list(Kind).catch(() => undefined));
  const toys = await start(sandbox, { kind: { ...Kind, statusShape: Widget.statusShape } });
  expect([toys.runs, await conditionsOf(toys)]).toEqual([["a"], ["Ready False Wrong"]]);
});

for (const status of ["True", "False"]) {
  sandboxTest(`the code's own Stalled of ${status} is neither replaced nor removed`, async (sandbox) => {
    const widgets = await start(sandbox, {
      reconcile(widget, ctx) {
        if (widget.metadata.generation === 1) ctx.status.setCondition({ type: "Stalled", status, reason: "Own" });
        failAsAsked(widget);
      },
    });
    expect(await conditionsOf(widgets)).toEqual(["Ready False Wrong", `Stalled ${status} Own`]);
    for (const [text, ready] of [
      ["fine", "Ready True Reconciled"],
      ["terminal", "Ready False Wrong"],
    ]) {
      await widgets.edit({ text });
      await sandbox.settle();
      expect(await conditionsOf(widgets)).toEqual([ready, `Stalled ${status} Own`]);
    }
  });
}
