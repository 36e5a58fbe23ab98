import { plan } from "kubewright";
import { expect } from "vitest";
import { runWidgets, sandboxTest } from "../support/sandbox.js";

sandboxTest("as reconcile, it makes one change a run and is ready only at its end", async (sandbox) => {
  const made = [];
  const make = (name) => (_, step) => {
    if (made.includes(name)) return undefined;
    made.push(name);
    return step.modified({ status: { note: name } });
  };
  const widgets = await runWidgets(sandbox, {
    readyCondition: "Ready",
    reconcile: () => plan().change("one", make("one")).change("two", make("two")),
  });
  await widgets.create();
  await sandbox.settle();
  expect(sandbox.writes.map(({ body: { status } }) => [status.note, status.conditions[0].status])).toEqual([
    ["one", "False"],
    ["two", "False"],
    [undefined, "True"],
  ]);
});
