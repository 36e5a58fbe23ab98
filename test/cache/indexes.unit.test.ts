import { ConfigMap } from "kubewright/kinds";
import { expect, test } from "vitest";
import { Candidates } from "../../runtime/cache/indexes.js";
import { UnusedObjectBudget } from "../../runtime/cache/unused-object-budget.js";
import { ListIndex } from "../../runtime/controller/tracking/list-index.js";
import { ObjectStore } from "../../runtime/informer/store.js";
import { requirementsOf, selectorMatcher } from "../../runtime/resource/selector.js";
import { stored } from "../support/objects.js";

const member = (n, namespace = "ns") =>
  stored(ConfigMap, `c${n}`, 1, { metadata: { namespace, labels: { app: "db", instance: `i${n}` } } });
const hundred = Array.from({ length: 100 }, (_, n) => member(n));

test.each([
  ["app=db,instance=i5", "ns", ["ns/c5"]],
  ["instance in (i5,i6,i6),tier!=web", "ns", ["ns/c5", "ns/c6"]],
  ["instance=i5", undefined, ["ns/c5", "other/c5"]],
  ["app", "other", ["other/c5"]],
])("the candidates for %s in %s are no more than need be", (selector, namespace, keys) => {
  const store = new ObjectStore({}, () => undefined);
  store.replace([...hundred, member(5, "other")], true);
  const found = new Candidates({ store, lookUp: store.lookUp.bind(store) }).for({
    namespace,
    requirements: requirementsOf(selector),
  });
  expect(found.map(({ metadata }) => `${metadata.namespace}/${metadata.name}`)).toEqual(keys);
});

test("a label for each owner does not make an index for each", () => {
  const store = new ObjectStore({}, () => undefined);
  const labelled = (n) => stored(ConfigMap, `c${n}`, 1, { metadata: { labels: { [`member-${n}`]: "true" } } });
  store.replace(
    hundred.map((_, n) => labelled(n)),
    true,
  );
  const indexes = new Set();
  const candidates = new Candidates({
    store,
    lookUp: (index, value) => indexes.add(index.name) && store.lookUp(index, value),
  });
  for (let n = 0; n < 100; n++) {
    expect(candidates.for({ requirements: requirementsOf(`member-${n}=true`) })).toEqual([labelled(n)]);
  }
  expect(indexes.size).toBe(17);
});

test("an event is tested only against the lists that it could join", () => {
  const index = new ListIndex();
  const tested = [];
  const add = (selector, namespace = "ns") => {
    const selects = ({ metadata }) => tested.push(selector) && selectorMatcher(selector)(metadata.labels);
    const list = { selector, query: { namespace, requirements: requirementsOf(selector), selects } };
    index.add(list);
    return list;
  };
  for (let n = 0; n < 100; n++) add(`app=db,instance=i${n}`);
  add("instance in (i7,i50)");
  add("!tier");
  add("instance=i50", "other");
  index.delete(add("instance=i50"));
  const found = [...index.selecting(member(50))].map(({ selector }) => selector);
  expect(found.sort()).toEqual(["!tier", "app=db,instance=i50", "instance in (i7,i50)"]);
  // The first list was filed under app=db.
  expect(tested).toHaveLength(4);
});

test("the spare room evicts the oldest once it is full", () => {
  const room = new UnusedObjectBudget();
  const evicted = [];
  for (let n = 0; n < 22; n++) room.admit({ n, bulk: "x".repeat(200_000) }, (body) => evicted.push(body.n));
  expect(evicted).toEqual([0, 1]);
});
