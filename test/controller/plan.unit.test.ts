import { Done, plan, Requeue, requeueAfter, runPlan } from "kubewright";
import { expect, test } from "vitest";
import { flush, ManualClock } from "../support/clock.js";
import { recordingLogger } from "../support/cluster.js";

const unreachable = () => expect.unreachable();

test("data passes from step to step, and all steps share one start time", async () => {
  const clock = new ManualClock();
  const steps = plan()
    .check("first", (_, { runStartMs }) => {
      clock.advance(5);
      return runStartMs;
    })
    .checkAll({ same: (first, { runStartMs }) => first === runStartMs, one: async () => 1 })
    .change("last", (data) => data);
  expect(await runPlan(steps, { clock })).toEqual({
    outcome: { type: "no-op", data: { same: true, one: 1 } },
    result: Done,
  });
});

test("a change ends the run, and its status is a best effort", async () => {
  const logger = recordingLogger();
  const steps = plan()
    .change("a", (_, step) => step.modified({ status: "made" }))
    .change("b", unreachable);
  const updateStatus = (status) => Promise.reject(new Error(status));
  expect(await runPlan(steps, { updateStatus, logger })).toEqual({
    outcome: { type: "modified", step: "a" },
    result: Requeue,
  });
  expect(logger.lines).toEqual(["warn A plan's status update failed step=a error=made"]);
});

test("parallel checks all finish; the first listed stop wins, and a throw goes before it", async () => {
  const checks = { slow: (_, step) => flush().then(() => step.stop("first")), fast: (_, step) => step.stop("second") };
  const stopping = plan()
    .checkAll(checks)
    .check("next", unreachable)
    .result(({ type }) => (type === "stopped" ? requeueAfter(9) : undefined));
  expect(await runPlan(stopping)).toMatchObject({
    outcome: { type: "stopped", reason: "first" },
    result: requeueAfter(9),
  });
  await expect(runPlan(plan().checkAll({ ...checks, bad: unreachable }))).rejects.toThrow("not to be reached");
});
