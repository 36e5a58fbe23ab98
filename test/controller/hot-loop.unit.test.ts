import { ConfigMap } from "kubewright/kinds";
import { expect, test } from "vitest";
import { HotLoop } from "../../runtime/controller/tracking/hot-loop.js";
import { objectId } from "../../runtime/resource/kind.js";
import { Widget } from "../support/kinds.js";
import { refTo, stored } from "../support/objects.js";

const idOf = (name) => objectId(ConfigMap, refTo(name));
const map = (n) => stored(ConfigMap, "child", n, { data: { n: `${n}` } });
const widget = (n, rest) => stored(Widget, "w", n, { spec: { size: 1 }, ...rest });

/** The nth run of a reconciler that gives its child a new value each time. */
const flapping = (n, { object = widget(1), reads = [] } = {}) => ({
  object,
  reads: [[idOf("child"), `${n + 1}`], ...reads],
  rewrites: [{ target: idOf("child"), before: map(n), after: map(n + 1) }],
});

const statusRun = (n, reads) => ({
  object: widget(n, { status: { n } }),
  reads,
  rewrites: [
    { target: "own-status", before: widget(n, { status: { n } }), after: widget(n + 1, { status: { n: -1 } }) },
  ],
});

/** Observes `count` runs, `gapMs` apart. */
function after(count, recordOf, gapMs = 0) {
  const detector = new HotLoop();
  const loops = Array.from({ length: count }, (_, n) =>
    detector.observe({ made: [], ...recordOf(n) }, n * gapMs),
  ).filter(Boolean);
  return { detector, fields: loops.map(({ field }) => field), delayMs: detector.delayMs((count - 1) * gapMs) };
}

test.each([
  [9, 0],
  [10, 1000],
  [12, 4000],
  [40, 300_000],
])("%i rewrites from one input earn a hold of %i ms", (count, holdMs) => {
  expect(after(count, flapping).delayMs).toBe(holdMs);
});

test("a loop is reported once, with its field", () => {
  expect(after(20, flapping).fields).toEqual(["data.n"]);
});

test("rewrites that are far apart are no loop", () => {
  expect(after(20, flapping, 10_001).delayMs).toBe(0);
});

test.each([
  ["a new spec", (n) => flapping(n, { object: widget(n, { spec: { size: n } }) })],
  ["an object that was only looked at", (n) => flapping(n, { reads: [[idOf("source"), `${n}`]] })],
  ["a child, in the status", (n) => statusRun(n, [[idOf("child"), `${n}`]])],
])("following %s is no loop", (_, recordOf) => {
  expect(after(20, recordOf).delayMs).toBe(0);
});

test("a resource's own status is no input, even if it reads itself", () => {
  expect(after(10, (n) => statusRun(n, [[objectId(Widget, refTo("w")), `${n}`]])).fields).toEqual(["status.n"]);
});

test("a new spec lifts the hold", () => {
  const { detector } = after(10, flapping);
  detector.specChanged();
  expect(detector.delayMs(0)).toBe(0);
});

test("a new spec does not lift the hold on a resource that rewrites its own spec", () => {
  const sized = (n) => widget(n, { spec: { size: n } });
  const { detector, fields } = after(10, (n) => ({
    object: sized(n),
    reads: [],
    rewrites: [{ target: "own-object", before: sized(n), after: sized(n + 1) }],
  }));
  detector.specChanged();
  expect(fields).toEqual(["spec.size"]);
  expect(detector.delayMs(0)).toBe(1000);
});

/** The nth run of a reconciler that reads all that it has made, and makes one more. */
const making = (n, reads = []) => ({
  object: widget(1),
  reads: [...Array.from({ length: n }, (_, index) => [idOf(`made-${index}`), `${n}`]), ...reads],
  rewrites: [],
  made: [stored(ConfigMap, `made-${n}`, n)],
});

test.each([
  [19, 0],
  [20, 250],
  [30, 1000],
  [90, 300_000],
])("%i runs that each make an object from one input earn a hold of %i ms", (count, holdMs) => {
  expect(after(count, making).delayMs).toBe(holdMs);
});

test("making an object for each new input is no loop", () => {
  expect(after(40, (n) => making(n, [[idOf("request"), `${n}`]])).delayMs).toBe(0);
});

test("making objects one by one, with a wait for each, is no loop", () => {
  expect(after(80, (n) => ({ ...making(n), ...(n % 2 && { made: [] }) })).delayMs).toBe(0);
});

test("the reads are gone through as often for 500 rewrites as for one", () => {
  const touchesWith = (count) => {
    let touches = 0;
    const read = new Proxy([idOf("source"), "1"], {
      get(target, key) {
        touches++;
        return target[key];
      },
    });
    const rewrites = Array.from({ length: count }, (_, n) => ({
      target: idOf(`c${n}`),
      before: map(1),
      after: map(2),
    }));
    after(1, () => ({ object: widget(1), reads: [read], rewrites }));
    return touches;
  };
  expect(touchesWith(500)).toBe(touchesWith(1));
});

test("one write to the resource itself does not keep a new spec from lifting the hold", () => {
  const own = { target: "own-object", before: widget(1), after: widget(2, { metadata: { labels: { a: "b" } } }) };
  const { detector } = after(10, (n) => ({ ...flapping(n), rewrites: [...flapping(n).rewrites, ...(n ? [] : [own])] }));
  detector.specChanged();
  expect(detector.delayMs(0)).toBe(0);
});
