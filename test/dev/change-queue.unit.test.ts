import { expect, test, vi } from "vitest";
import { ChangeQueue } from "../../cli/dev/change-queue.js";
import { deferred } from "../../runtime/core/async.js";
import { flush, ManualClock } from "../support/clock.js";

/** A queue whose runs last until the test finishes them. */
function setUp() {
  const clock = new ManualClock();
  const runs = [];
  const queue = new ChangeQueue((change, signal) => {
    const { promise, resolve } = deferred();
    runs.push({ change, signal, finish: resolve });
    return promise;
  }, clock);
  const pass = (ms) => {
    clock.advance(ms);
    return flush();
  };
  const save = (change) => {
    queue.add(change);
    return pass(40);
  };
  return { queue, clock, runs, pass, save, changes: () => runs.map(({ change }) => change) };
}

test("saves close together make one run, which does not forget a changed CRD", async () => {
  const { queue, pass, changes } = setUp();
  queue.add("crds");
  await pass(39);
  queue.add("code");
  await pass(39);
  expect(changes()).toEqual([]);
  await pass(1);
  expect(changes()).toEqual(["crds"]);
});

test("saves during a run abort it, and make one more run after it has ended", async () => {
  const { runs, save, changes } = setUp();
  await save("crds");
  await save("code");
  await save("code");
  expect(runs[0].signal.aborted).toBe(true);
  expect(changes()).toEqual(["crds"]);

  runs[0].finish();
  await flush();
  runs[1].finish();
  await flush();
  expect(changes()).toEqual(["crds", "code"]);
  expect(runs[1].signal.aborted).toBe(false);
});

test("a save aborts what a finished run left in the background", async () => {
  const { queue, runs, save } = setUp();
  await save("code");
  runs[0].finish();
  await flush();
  queue.add("code");
  expect(runs[0].signal.aborted).toBe(true);
});

test("closing aborts the run in progress, and waits for it", async () => {
  const { queue, runs, save } = setUp();
  await save("code");
  const closed = vi.fn();
  queue.close().then(closed);
  await flush();
  expect(runs[0].signal.aborted).toBe(true);
  expect(closed).not.toHaveBeenCalled();
  runs[0].finish();
  await flush();
  expect(closed).toHaveBeenCalled();
});

test("nothing runs after closing, and no timer is left", async () => {
  const { queue, clock, runs, save, changes } = setUp();
  await save("code");
  await save("crds");
  queue.add("code");
  queue.close();
  queue.add("code");
  runs[0].finish();
  await flush();
  expect(changes()).toEqual(["code"]);
  expect(clock.pending).toEqual([]);
});
