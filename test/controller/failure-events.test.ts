import { requeueOnError } from "kubewright";
import { CoreEvent, Secret } from "kubewright/kinds";
import { expect, test } from "vitest";
import { FailureStreak } from "../../runtime/controller/tracking/failure-streak.js";
import { ManualClock } from "../support/clock.js";
import { freshNamespace } from "../support/cluster.js";
import { Widget } from "../support/kinds.js";
import { eventsIn, operate } from "../support/operators.js";

const a = { name: "a" };
const never = () => new Promise(() => undefined);

function fail() {
  throw new Error("the server is down");
}

async function start(definition, options) {
  const { client, endpoint } = await freshNamespace();
  const clock = new ManualClock();
  const errorPolicy = requeueOnError(1000);
  const operated = await operate(endpoint, Widget, { errorPolicy, ...definition }, { clock, ...options });
  const { reports, operator } = operated;
  await client.create(Widget, { metadata: a });
  return {
    ...operated,
    client,
    clock,
    /** Lets the run of this number fail, and the next one end. */
    async retry(number) {
      await expect.poll(() => reports).toHaveLength(number);
      clock.advance(1000);
      await expect.poll(() => reports).toHaveLength(number + 1);
      await expect.poll(() => operator.inspect().controllers[0].isWritingEvents).toBe(false);
    },
  };
}

test("a run that keeps failing records one Warning, with no ready condition", async () => {
  const { client, retry } = await start({ reconcile: fail });
  for (const number of [1, 2, 3]) await retry(number);
  expect((await client.list(CoreEvent, { namespace: client.namespace })).items).toMatchObject([
    { type: "Warning", reason: "ReconcileFailed", message: "the server is down", count: 1, involvedObject: a },
  ]);
});

test("so does a finalize", async () => {
  const { client, reports, retry } = await start({ finalizer: "example.com/cleanup", finalize: fail });
  await expect.poll(() => reports).toHaveLength(1);
  await client.delete(Widget, a);
  await retry(2);
  expect(await eventsIn(client)).toEqual(["FinalizeFailed: the server is down"]);
});

test("a failure that passes records nothing", async () => {
  let runs = 0;
  const { client, retry } = await start({ reconcile: () => (runs++ === 0 ? fail() : undefined) });
  await retry(1);
  expect(await eventsIn(client)).toEqual([]);
});

test.each(
  Object.entries({
    "a parser": () => JSON.parse("hunter2"),
    "the server": (_, ctx) => ctx.client.apply(Secret, { metadata: a, stringData: { password: ["hunter2"] } }),
  }),
)("what %s quotes of a Secret stays out of the Event", async (_, reconcile) => {
  const { client, reports, retry } = await start({ reads: [Secret], reconcile });
  await retry(1);
  expect(reports[0].error.message).toContain("hunter2");
  expect(await eventsIn(client)).toEqual([expect.not.stringContaining("hunter2")]);
});

test("a day of failures is reported ever more seldom, and then every ten minutes", () => {
  const streak = new FailureStreak(0);
  const seconds = Array.from({ length: 86_400 }, (_, second) => second).filter((it) => streak.failed(it * 1000));
  expect(seconds.slice(0, 10)).toEqual([1, 11, 22, 44, 88, 176, 352, 704, 1304, 1904]);
  expect(seconds).toHaveLength(150);
});

test("a run past its timeout is logged with its resource, and again if it is still on at the stop", async () => {
  let isOn = false;
  const reconcile = () => {
    isOn = true;
    return never();
  };
  const { clock, logger, reports, operator } = await start({ timeoutMs: 2000, reconcile });
  await expect.poll(() => isOn).toBe(true);
  clock.advance(2000);
  await expect.poll(() => reports).toHaveLength(1);
  await operator.stop();
  expect(logger.lines.filter((line) => line.includes("name=a"))).toEqual([
    expect.stringContaining("longer than its timeoutMs"),
    expect.stringContaining("abandoned at its timeout has still not ended"),
  ]);
});

test("a run that outlasts the grace period is logged with its resource", async () => {
  let isOn = false;
  const reconcile = () => {
    isOn = true;
    return never();
  };
  const { clock, logger, operator } = await start({ reconcile }, { gracePeriodMs: 2000 });
  await expect.poll(() => isOn).toBe(true);
  const stopping = operator.stop();
  clock.advance(2000);
  await stopping;
  expect(logger.lines).toContainEqual(expect.stringMatching(/^warn A run was abandoned before its end.* name=a/));
});
