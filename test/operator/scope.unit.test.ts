import fc from "fast-check";
import { expect, test } from "vitest";
import { mayOverlap, scopeOf } from "../../runtime/operator/election/scope.js";
import { selectorMatcher } from "../../runtime/resource/selector.js";
import { Widget } from "../support/kinds.js";

const TESTS = ["%", "!%", "%=x", "%=y", "%!=x", "% in (x,y)", "% notin (x,y)"];
const selector = fc
  .array(fc.tuple(fc.constantFrom("a", "b"), fc.constantFrom(...TESTS)), { maxLength: 3 })
  .map((parts) => parts.map(([key, it]) => it.replace("%", key)).join(","));
const VALUES = [undefined, "x", "y", "other"];
const ALL_LABELS = VALUES.flatMap((a) => VALUES.map((b) => ({ a, b })));

test("two selectors overlap exactly if some labels match both", () => {
  fc.assert(
    fc.property(selector, selector, (first, second) => {
      const isShared = ALL_LABELS.some((labels) => [first, second].every((it) => selectorMatcher(it)(labels)));
      expect(mayOverlap(scopeOf(Widget, [], first), scopeOf(Widget, [], second))).toBe(isShared);
    }),
    { seed: 1, numRuns: 1000 },
  );
});

test("kinds of two groups never overlap, and namespaces do not divide a cluster-scoped kind", () => {
  expect(mayOverlap(scopeOf(Widget), scopeOf({ ...Widget, apiVersion: "other.example.com/v1" }))).toBe(false);
  const inEach = (kind) => mayOverlap(scopeOf(kind, ["a"]), scopeOf(kind, ["b"]));
  expect([inEach(Widget), inEach({ ...Widget, scope: "Cluster" })]).toEqual([false, true]);
});
