import { expect, test } from "vitest";
import { conditionsOf } from "../../cli/explain/conditions.js";
import { explanationLines } from "../../cli/explain/report.js";
import { verdictOf } from "../../cli/explain/verdict.js";

function factsOf({
  status = "True",
  observedGeneration = 2,
  outcome = { is: "done" },
  caveats = [],
  changes = [],
  ...facts
}) {
  return {
    definition: {},
    object: { metadata: { generation: 2 } },
    conditions: [{ type: "Ready", status, observedGeneration, message: status === "False" ? "no disk" : "" }],
    isInScope: true,
    children: [],
    things: [],
    events: [],
    leader: { is: "leading" },
    next: { outcome, changes, actions: [], outside: [], reads: [], caveats },
    unread: [],
    ...facts,
  };
}

const verdict = (facts) => verdictOf(factsOf(facts));

const down = { object: { kind: "Deployment", metadata: { name: "web" } }, trouble: "0 of 1 available", children: [] };

test("a resource is ready only if nothing speaks against it", () => {
  expect(verdict({})).toEqual({ isWell: true, what: "is ready", advice: "" });
});

test.each([
  ["a stale Ready=False", { status: "False", observedGeneration: 1 }, "has not been reconciled"],
  ["a stale Ready=True", { observedGeneration: 1 }, "has not been reconciled"],
  ["a condition with no reason", { status: "Unknown" }, "is not ready: its Ready condition is Unknown"],
  ["a child that is down", { children: [down] }, "Deployment web: 0 of 1 available"],
  ["no operator", { leader: { is: "nobody", namespace: "ops" } }, "no operator is running"],
])("%s is never plain readiness", (_what, facts, words) => {
  expect(verdict(facts)).toMatchObject({ isWell: false, what: expect.stringContaining(words) });
});

const deleted = { object: { metadata: { deletionTimestamp: "now", finalizers: ["a"] } } };

test.each([
  ["its condition", { status: "False", outcome: { is: "fails" }, changes: [{}] }, "is not ready: no disk"],
  [
    "its next run",
    { observedGeneration: 1, outcome: { is: "fails", message: "bad key" } },
    "would fail at its next run",
  ],
  ["its finalize", { status: "False", ...deleted }, "is stuck deleting: its finalize has not finished: no disk"],
])("with no operator, the error of %s comes first", (_what, facts, words) => {
  const { what, advice } = verdict({
    ...facts,
    definition: { finalizer: "a", retiredFinalizers: [] },
    leader: { is: "nobody", namespace: "ops" },
  });
  expect(what).toContain(words);
  expect(advice).toMatch(/Also, no operator is running in the cluster. Start it/);
});

test("a next run that was not seen is owned up to", () => {
  expect(verdict({ outcome: { is: "not-previewed", message: "it tried" } }).advice).toContain("was not previewed");
});

test("a next run that is in doubt is not said to write nothing", () => {
  const lines = explanationLines(factsOf({ caveats: ["It writes pods/resize."] })).map(({ text }) => text);
  expect(lines.slice(lines.indexOf("The next run") + 1)).toEqual(["  It writes pods/resize."]);
});

test("conditions of any shape are read as text, and one with no type is left out", () => {
  const conditions = [{}, null, { type: "Ready", status: true, message: { code: 1 } }, { type: "Bare" }];
  expect(conditionsOf({ status: { conditions } })).toEqual([
    { type: "Ready", status: "true", message: '{"code":1}' },
    { type: "Bare", status: "Unknown" },
  ]);
});
