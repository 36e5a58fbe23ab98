import { expect, test } from "vitest";
import { SlowRuns } from "../../runtime/controller/remote/slow-runs.js";
import { ManualClock } from "../support/clock.js";

/** With one turn, which `a` holds while the others wait in order. */
function lineOf(...keys) {
  const [clock, woken] = [new ManualClock(), []];
  const runs = new SlowRuns(2, clock, (key) => woken.push(key));
  runs.admit("a");
  for (const key of keys) {
    expect(runs.admit(key)).toBe(false);
    runs.ended(key, { wasTurnedAway: true });
  }
  return { runs, clock, woken, end: (key) => runs.ended(key, { wasTurnedAway: false }) };
}

test.each([
  [1, 1],
  [5, 2],
  [10, 5],
])("of %i workers, slow runs hold %i", (workers, held) => {
  const runs = new SlowRuns(workers, new ManualClock(), () => undefined);
  expect([..."abcdefghij"].filter((key) => runs.admit(key))).toHaveLength(held);
  expect(runs.admit("a")).toBe(true);
});

test("a free turn is kept for the one that has waited longest", () => {
  const { runs, clock, woken, end } = lineOf("b", "c");
  end("a");
  expect([woken, runs.admit("d")]).toEqual([["b"], false]);
  runs.began("b");
  expect(clock.pending).toEqual([]);
  end("b");
  expect(woken).toEqual(["b", "c"]);
});

test("a turn that is not taken goes to the next", () => {
  const { runs, clock, woken, end } = lineOf("b", "c");
  end("a");
  clock.advance(5000);
  expect([woken, runs.admit("b"), runs.admit("c")]).toEqual([["b", "c"], false, true]);
});

test("a resource whose run got through leaves the line, and closing leaves no timer", () => {
  const { runs, clock, woken, end } = lineOf("b", "c");
  end("b");
  end("a");
  runs.close();
  expect([woken, clock.pending]).toEqual([["c"], []]);
});
