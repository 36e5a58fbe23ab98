import { defineController } from "kubewright";
import { ConfigMap } from "kubewright/kinds";
import { describe, expect, test } from "vitest";
import { PendingFinalizations } from "../../runtime/controller/tracking/pending-finalizations.js";
import { Dependencies } from "../../runtime/controller/tracking/dependencies.js";
import { ResourceStates } from "../../runtime/controller/tracking/resource-state.js";
import { Triggers } from "../../runtime/controller/tracking/triggers.js";
import { WatchedKind } from "../../runtime/controller/tracking/watched-kind.js";
import { createWorkQueue } from "../../runtime/queue/work-queue.js";
import { objectId } from "../../runtime/resource/kind.js";
import { controllerReference } from "../../runtime/resource/metadata.js";
import { requirementsOf } from "../../runtime/resource/selector.js";
import { ManualClock } from "../support/clock.js";
import { Widget } from "../support/kinds.js";
import { refTo, stored } from "../support/objects.js";

const widget = (version, metadata, rest) =>
  stored(Widget, "w", version, { metadata: { generation: 1, ...metadata }, ...rest });
const map = (name, version, metadata) => stored(ConfigMap, name, version, { metadata });
const labelled = {
  namespace: "ns",
  requirements: requirementsOf("wanted=yes"),
  selects: ({ metadata }) => metadata.labels?.wanted === "yes",
};
const wanted = { labels: { wanted: "yes" } };

/** The triggers of a controller that owns ConfigMaps, with the one Widget `w`. A test plays the caches and the runs. */
function tracking() {
  const { definition } = defineController(Widget, { owns: [ConfigMap], reconcile: () => undefined });
  const watched = new WatchedKind(ConfigMap, definition, { unsubscribed: () => undefined });
  const latest = new Map([["w", widget(1)]]);
  const cache = { spec: { kind: Widget }, peek: ({ name }) => latest.get(name), covers: (it) => it === "ns" };
  const queue = createWorkQueue({ name: "widget", clock: new ManualClock() });
  const states = new ResourceStates();
  const triggers = new Triggers(
    { resources: cache, cache: () => cache },
    { states, queue, pendingFinalizations: new PendingFinalizations(definition) },
  );
  const state = states.track("ns/w");
  const handlerFor = ({ kind }) =>
    kind === "Widget" ? triggers.forResources(definition) : triggers.forWatched(watched);
  return {
    watched,
    states,
    state,
    triggers,
    /** `during` gets the run's dependencies. */
    run(during = () => undefined, finished = true) {
      const dependencies = new Dependencies(state.key);
      state.beginRun(latest.get("w"));
      during(dependencies);
      state.replaceDependencies(dependencies, { finished });
      state.endRun();
    },
    put(object) {
      const old = latest.get(object.metadata.name);
      latest.set(object.metadata.name, object);
      if (old) handlerFor(object).update(old, object);
      else handlerFor(object).add(object, { initial: false });
    },
    remove(name) {
      const old = latest.get(name);
      latest.delete(name);
      handlerFor(old).delete(old, { finalStateUnknown: false });
    },
    isQueued: () => queue.length > 0,
  };
}

describe("a change to the resource", () => {
  test.each([
    ["generation", { generation: 2 }],
    ["labels", { labels: { a: "b" } }],
    ["annotations", { annotations: { a: "b" } }],
    ["finalizers", { finalizers: ["example.com/a"] }],
    ["deletionTimestamp", { deletionTimestamp: "2030-01-01T00:00:00Z" }],
  ])("starts a run if it is to its %s", (_, metadata) => {
    const { run, put, isQueued } = tracking();
    run();
    put(widget(2, metadata));
    expect(isQueued()).toBe(true);
  });

  test("starts none if it is to its status alone, unless the kind has no generations", () => {
    const { run, put, isQueued } = tracking();
    run();
    put(widget(2, {}, { status: { note: "x" } }));
    expect(isQueued()).toBe(false);
    put(widget(3, { generation: undefined }));
    expect(isQueued()).toBe(true);
  });

  test("starts none if it is our own write, even when the echo comes before the reply", () => {
    const { run, put, state, isQueued } = tracking();
    run(() => {
      put(widget(2, { generation: 2 }));
      state.accountFor({ before: widget(1), after: widget(2) });
    });
    expect(isQueued()).toBe(false);
  });

  test("starts one if our write was made on a version that the run had not seen", () => {
    const { run, put, state, isQueued } = tracking();
    run(() => {
      put(widget(3, { generation: 3 }));
      state.accountFor({ before: widget(2), after: widget(3) });
    });
    expect(isQueued()).toBe(true);
  });

  test("starts one if a restore has taken its status back", () => {
    const { run, put, isQueued } = tracking();
    put(widget(9));
    run();
    put(widget(4));
    expect(isQueued()).toBe(true);
  });

  test("is reported as a delete, whatever came first", () => {
    const { run, put, state } = tracking();
    run();
    put(widget(2, { generation: 2 }));
    put(widget(3, { deletionTimestamp: "2030-01-01T00:00:00Z" }));
    expect(state.beginRun(widget(3))).toEqual({ is: "deleted" });
  });
});

describe("a dependency", () => {
  test.each([
    ["changed", ({ put }) => put(map("c", 6))],
    ["deleted", ({ remove }) => remove("c")],
  ])("that %s starts a run, which is told why", (how, act) => {
    const world = tracking();
    world.put(map("c", 5));
    world.run((reads) => reads.read(world.watched, refTo("c"), map("c", 5)));
    act(world);
    expect(world.isQueued()).toBe(true);
    expect(world.state.beginRun(widget(1)).text).toBe(`ConfigMap c ${how}`);
  });

  test("that was missing starts a run when it appears, and another object does not", () => {
    const { run, put, watched, isQueued } = tracking();
    run((reads) => reads.read(watched, refTo("c"), undefined));
    put(map("other", 5));
    expect(isQueued()).toBe(false);
    put(map("c", 6));
    expect(isQueued()).toBe(true);
  });

  test("that changed between two reads of one run starts another", () => {
    const { run, put, watched, isQueued } = tracking();
    put(map("c", 5));
    run((reads) => {
      reads.read(watched, refTo("c"), map("c", 5));
      put(map("c", 6));
      reads.read(watched, refTo("c"), map("c", 6));
      expect(isQueued()).toBe(false);
    });
    expect(isQueued()).toBe(true);
  });

  test.each([
    [5, false],
    [4, true],
  ])("that we wrote at version 5, having read %i, starts a run: %s", (readVersion, starts) => {
    const { run, put, watched, isQueued } = tracking();
    put(map("c", 5));
    run((reads) => {
      reads.read(watched, refTo("c"), map("c", readVersion));
      put(map("c", 6));
      reads.accountFor(objectId(ConfigMap, refTo("c")), { before: map("c", 5), after: map("c", 6) });
    });
    expect(isQueued()).toBe(starts);
  });

  test("on a list starts a run for an object that joins it, in its namespace only", () => {
    const { run, put, watched, isQueued } = tracking();
    run((reads) => reads.beginList(watched, labelled)([]));
    put(map("unwanted", 5));
    put(map("elsewhere", 6, { ...wanted, namespace: "other" }));
    expect(isQueued()).toBe(false);
    put(map("c", 7, wanted));
    expect(isQueued()).toBe(true);
  });

  test("on a list starts a run for a member that leaves it", () => {
    const { run, put, watched, isQueued } = tracking();
    put(map("c", 5, wanted));
    run((reads) => reads.beginList(watched, labelled)([map("c", 5, wanted)]));
    put(map("c", 6));
    expect(isQueued()).toBe(true);
  });

  describe.each([
    ["a read", (reads, watched) => reads.read(watched, refTo("c"), undefined)],
    ["a list", (reads, watched) => reads.beginList(watched, labelled)([])],
  ])("from %s of an earlier run", (_, read) => {
    test.each([
      ["is dropped by a run that finishes", true, false],
      ["is kept by a run that fails", false, true],
    ])("%s", (_name, finished, starts) => {
      const { run, put, watched, isQueued } = tracking();
      run((reads) => read(reads, watched));
      run((reads) => reads.read(watched, refTo("other"), undefined), finished);
      put(map("c", 5, wanted));
      expect(isQueued()).toBe(starts);
    });
  });

  test("ends with its resource", () => {
    const { run, watched, states } = tracking();
    for (const finished of [true, false, false]) {
      run((reads) => {
        reads.read(watched, refTo("c"), undefined);
        reads.beginList(watched, labelled)([]);
      }, finished);
    }
    expect(watched.subscriptions).toBe(2);
    states.forget("ns/w");
    expect(watched.subscriptions).toBe(0);
  });
});

test("a child that no run has read starts a run of its controller", () => {
  const { run, put, isQueued } = tracking();
  run();
  put(map("foreign", 5, { ownerReferences: [controllerReference(map("w", 1))] }));
  expect(isQueued()).toBe(false);
  put(map("child", 6, { ownerReferences: [controllerReference(widget(1))] }));
  expect(isQueued()).toBe(true);
});

test("enqueue needs a namespace, and ignores one that is not watched", () => {
  const { triggers, isQueued } = tracking();
  expect(() => triggers.enqueue({ name: "w" })).toThrow("needs the namespace");
  triggers.enqueue({ name: "w", namespace: "other" });
  expect(isQueued()).toBe(false);
  triggers.enqueue(refTo("w"));
  expect(isQueued()).toBe(true);
});

test("of many changes to one object during a run, one check waits", () => {
  const { run, state } = tracking();
  const checked = [];
  run(() => {
    for (const n of [1, 2, 3]) state.whenIdle("c", () => checked.push(n));
  });
  expect(checked).toEqual([3]);
});
