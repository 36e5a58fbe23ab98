import { defineController, defineExternal } from "kubewright";
import { expect, test } from "vitest";
import { CallLimiter } from "../../runtime/controller/externals/call-limiter.js";
import { ControllerExternals } from "../../runtime/controller/externals/controller-externals.js";
import { differenceOf } from "../../runtime/controller/externals/options.js";
import { pauseAskedBy } from "../../runtime/controller/externals/retry-after.js";
import { permissionsOf } from "../../tooling/rbac/controller-permissions.js";
import { flush, ManualClock } from "../support/clock.js";
import { Widget } from "../support/kinds.js";

function asking(limit, count) {
  const clock = new ManualClock();
  const limiter = new CallLimiter(limit, clock);
  const stopping = Array.from({ length: count }, () => new AbortController());
  const turns = [];
  for (const [index, { signal }] of stopping.entries()) {
    limiter.acquire(signal).then(
      (release) => turns.push({ index, atMs: clock.timeMs, release }),
      (error) => turns.push({ index, error: error.name }),
    );
  }
  const pass = async (ms) => {
    for (let passedMs = 0; passedMs <= ms; passedMs += 10) {
      await flush();
      clock.advance(10);
    }
  };
  return { limiter, stopping, turns, pass, clock };
}

test("calls start in order and evenly, and one that is given up takes no turn", async () => {
  const { turns, stopping, pass, clock } = asking({ perSecond: 50 }, 4);
  stopping[2].abort();
  await pass(100);
  expect(turns).toMatchObject([
    { index: 0, atMs: 0 },
    { index: 2, error: "AbortError" },
    { index: 1, atMs: 20 },
    { index: 3, atMs: 40 },
  ]);
  expect(clock.pending).toEqual([]);
});

test("no more calls than concurrency are on their way, and a long pause ends the waits", async () => {
  const { limiter, turns, pass } = asking({ concurrency: 2 }, 4);
  await pass(100);
  expect(turns).toHaveLength(2);
  limiter.pause(500);
  turns[0].release();
  await pass(600);
  expect(turns[2]).toMatchObject({ index: 2, atMs: 610 });
  limiter.pause(5000);
  await pass(0);
  expect(turns[3]).toEqual({ index: 3, error: "Postponed" });
});

test.each([
  [{ retryAfter: "2" }, 2000],
  [{ retryAfter: 3 }, 3000],
  [{ retryAfter: "Thu, 01 Jan 1970 00:01:00 GMT" }, 60_000],
  [{ retryAfterMs: 0 }, 100],
  [{ retryAfterMs: Infinity }, 3_600_000],
  [{ retryAfter: "soon" }, undefined],
  [{ retryAfter: null }, undefined],
])("an error with %j asks for a pause of %s", (fields, pauseMs) => {
  expect(pauseAskedBy(Object.assign(new Error(), fields), 0)).toBe(pauseMs);
});

test.each([
  [{ size: 1, password: "a" }, { size: 1, used: 5 }, undefined],
  [{ size: undefined }, { size: 1 }, undefined],
  [{ size: 1, tags: { a: "1" } }, { size: undefined, tags: { a: "1", b: "2" } }, "it differs in size, tags"],
  [{ until: new Date(0), bytes: 5n }, { until: new Date(1), bytes: 5n }, "it differs in until"],
])("the default comparison, case %#", (want, state, difference) => {
  expect(differenceOf({}, want, state)).toBe(difference);
});

const valid = { name: "thing", foundBy: "key", key: String, find() {}, create() {}, delete() {} };

test.each([
  [{ name: "A thing" }, "its name must be"],
  [{ foundBy: "name" }, "foundBy must be"],
  [{ delete: undefined }, "it needs a delete function"],
  [{ repeatable: true }, "repeatable is only for"],
  [{ foundBy: "id", adopt: true }, "nothing can be found to adopt"],
  [{ onDelete: "retain" }, "onDelete must be"],
  [{ pollMs: 0 }, "pollMs must be"],
  [{ limit: { perSecond: 0 } }, "limit.perSecond must be"],
])("an external with %j is refused", (mistake, message) => {
  expect(() => defineExternal({ ...valid, ...mistake })).toThrow(message);
});

test("externals bring their finalizer and their rights, and must have names of their own", () => {
  const definitionOf = (...externals) => defineController(Widget, { externals, reconcile() {} }).definition;
  const ownRights = (options) =>
    permissionsOf([definitionOf(defineExternal({ ...valid, ...options }))]).own.flatMap(({ resources }) => resources);
  expect(definitionOf(defineExternal(valid)).finalizer).toBe("externals.kubewright.dev/widget");
  expect(ownRights({})).toEqual(["configmaps"]);
  expect(ownRights({ foundBy: "id", repeatable: true })).toEqual(["configmaps", "secrets"]);
  expect(() => definitionOf(defineExternal(valid), defineExternal(valid))).toThrow(
    'two of its externals are called "thing"',
  );
  expect(() => definitionOf(valid)).toThrow("externals takes what defineExternal returns");
});

test("failed finds and waits of resources that have gone are dropped, and do not slow later retries", () => {
  const wakes = [];
  const externals = new ControllerExternals({ wake: (key, delayMs) => wakes.push([key, delayMs]) });
  const thing = (key) => ({ external: "bucket", key });
  for (let index = 0; index < 100; index++) externals.findFailed(thing(`old${index}`), "gone", 0);
  externals.waitsFor(thing("taken"), "gone", 0);
  wakes.length = 0;
  externals.findFailed(thing("new"), "here", 7_200_000);
  externals.waitsFor(thing("taken"), "here", 7_200_000);
  externals.released(thing("taken"));
  expect(wakes).toEqual([
    ["here", 1000],
    ["here", 0],
  ]);
});
