import { expect, test } from "vitest";
import { verdictOf } from "../../generator/explain/verdict.js";

function verdict({ status = "True", observedGeneration = 2, outcome = { is: "done" }, ...facts }) {
  return verdictOf({
    definition: {},
    object: { metadata: { generation: 2 } },
    conditions: [{ type: "Ready", status, observedGeneration }],
    isInScope: true,
    children: [],
    events: [],
    leader: { is: "leading" },
    next: { outcome, changes: [] },
    ...facts,
  });
}

const down = { object: { kind: "Deployment", metadata: { name: "web" } }, trouble: "0 of 1 available", children: [] };

test("a resource is ready only if nothing speaks against it", () => {
  expect(verdict({})).toEqual({ isWell: true, what: "is ready", advice: "" });
});

test.each([
  ["a stale Ready=False", { status: "False", observedGeneration: 1 }, "has not been reconciled"],
  ["a stale Ready=True", { observedGeneration: 1 }, "has not been reconciled"],
  ["a child that is down", { children: [down] }, "Deployment web: 0 of 1 available"],
  ["no operator", { leader: { is: "nobody", namespace: "ops" } }, "no operator is running"],
])("%s is never plain readiness", (_what, facts, words) => {
  expect(verdict(facts)).toMatchObject({ isWell: false, what: expect.stringContaining(words) });
});

test("a next run that was not seen is owned up to", () => {
  expect(verdict({ outcome: { is: "not-previewed", message: "it tried" } }).advice).toContain("was not previewed");
});
