import fc from "fast-check";
import { expect, test } from "vitest";
import { InProgressSet } from "../../runtime/core/collections.js";

test("a roster holds those who have not left, even if others leave twice", () => {
  const steps = fc.array(fc.option(fc.nat(), { freq: 2 }), { size: "medium" });
  const property = fc.property(steps, (leavers) => {
    const roster = new InProgressSet();
    const model = new Set();
    const leaves = [];
    for (const leaver of leavers) {
      if (leaver === null || leaves.length === 0) {
        model.add(leaves.length);
        leaves.push(roster.add(leaves.length));
      } else {
        model.delete(leaver % leaves.length);
        leaves[leaver % leaves.length]();
      }
      const members = [];
      roster.forEach((member) => members.push(member));
      expect(members.toSorted((a, b) => a - b)).toEqual([...model]);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 50 });
});
