import fc from "fast-check";
import { bucketRateLimiter, createWorkQueue, exponentialRateLimiter, maxOfRateLimiters } from "kubewright";
import { expect, test } from "vitest";
import { ManualClock } from "../support/clock.js";

/** The queue's rules, written as plainly and slowly as possible. */
class Model {
  entries = new Map();
  running = new Set();
  tick = 0;
  nowMs = 0;
  overtakes = 0;

  add(key, priority, delayMs) {
    const old = this.entries.get(key);
    if (old?.ready && priority <= old.priority) return;
    const dueMs = Math.min(old?.dueMs ?? Infinity, this.nowMs + delayMs);
    this.entries.set(key, {
      key,
      dueMs,
      priority: Math.max(old?.priority ?? -Infinity, priority),
      ready: dueMs <= this.nowMs,
      readySince: old?.ready ? old.readySince : this.tick,
      order: this.tick++,
    });
  }

  advance(ms) {
    this.nowMs += ms;
    const due = [...this.entries.values()].filter(({ ready, dueMs }) => !ready && dueMs <= this.nowMs);
    for (const entry of due.sort((a, b) => a.dueMs - b.dueMs || a.order - b.order)) {
      Object.assign(entry, { ready: true, readySince: this.tick, order: this.tick++ });
    }
  }

  get ready() {
    return [...this.entries.values()]
      .filter(({ ready, key }) => ready && !this.running.has(key))
      .sort((a, b) => b.priority - a.priority || a.order - b.order);
  }

  take() {
    const [oldest] = this.ready.sort((a, b) => a.readySince - b.readySince);
    const { key, priority } = this.overtakes < 4 ? this.ready[0] : oldest;
    this.overtakes = key === oldest.key ? 0 : this.overtakes + 1;
    this.entries.delete(key);
    this.running.add(key);
    return { key, priority };
  }
}

test("the queue behaves as its model does", async () => {
  const key = fc.integer({ min: 0, max: 11 });
  const add = fc.tuple(fc.constant("add"), key, fc.constantFrom(-100, 0, 5), fc.constantFrom(0, 0, 3, 10, 25));
  const operation = fc.oneof(
    { weight: 3, arbitrary: add },
    fc.constant(["take"]),
    fc.tuple(fc.constant("done"), key),
    fc.tuple(fc.constant("advance"), fc.nat(12)),
  );
  await fc.assert(
    fc.asyncProperty(fc.array(operation, { maxLength: 200, size: "max" }), async (operations) => {
      const [clock, model] = [new ManualClock(), new Model()];
      const queue = createWorkQueue({ name: "test", clock });
      for (const [name, first, priority, delayMs] of operations) {
        if (name === "add") {
          queue.add(first, { priority, delayMs });
          model.add(first, priority, delayMs);
        } else if (name === "done") {
          queue.done(first);
          model.running.delete(first);
        } else if (name === "advance") {
          for (const timed of [clock, model]) timed.advance(first);
        } else if (model.ready.length > 0) expect(await queue.take()).toEqual(model.take());
        expect(queue.length).toBe(model.ready.length);
        expect(clock.pending.length).toBeLessThan(2);
      }
    }),
    { seed: 7, numRuns: 200 },
  );
});

test("a shutdown wakes waiting workers, hands out nothing more, and leaves no timer", async () => {
  const clock = new ManualClock();
  const queue = createWorkQueue({ name: "test", clock });
  const waiting = queue.take();
  queue.add("later", { delayMs: 10 });
  queue.shutdown();
  queue.add("now");
  expect([await waiting, await queue.take(), clock.pending]).toEqual([undefined, undefined, []]);
});

test("rate limiters", () => {
  expect([0, 1, 17, 18, 5000].map(exponentialRateLimiter())).toEqual([5, 10, 655_360, 1_000_000, 1_000_000]);
  const clock = new ManualClock();
  const limiter = maxOfRateLimiters(exponentialRateLimiter(), bucketRateLimiter({ perSecond: 10, burst: 2, clock }));
  expect([0, 0, 0, 0].map(limiter)).toEqual([5, 5, 100, 200]);
  clock.advance(1000);
  expect([0, 0, 0].map(limiter)).toEqual([5, 5, 100]);
});
