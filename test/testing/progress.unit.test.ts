import { expect, test } from "vitest";
import { progressOf } from "../../testing/progress.js";
import { ManualClock } from "../support/clock.js";

test("a check says how far it is after each 20 s, and not at its end", () => {
  const [clock, lines] = [new ManualClock(), []];
  const step = progressOf("faults", 6, clock, (line) => lines.push(line));
  for (let count = 0; count < 6; count++) {
    clock.advance(10_000);
    step();
  }
  expect(lines).toEqual(["kubewright: 2 of 6 faults have been tried\n", "kubewright: 4 of 6 faults have been tried\n"]);
});
