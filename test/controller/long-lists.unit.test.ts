import { expect, test } from "vitest";
import { isAlreadyApplied } from "../../runtime/controller/children/applied-before-restart.js";
import { nodeFinder } from "../../runtime/controller/children/field-sets.js";
import { mergeBody } from "../../runtime/controller/children/repair/predict-apply.js";
import { OnceFields } from "../../runtime/controller/children/once-fields.js";
import { Widget } from "../support/kinds.js";

/** How often `work` looks into a list of `length` hosts, or into the set of their owner. */
function looks(length, work) {
  let count = 0;
  const counting =
    (trap) =>
    (...args) => {
      count++;
      return Reflect[trap](...args);
    };
  const counted = (target) =>
    new Proxy(target, {
      get: counting("get"),
      getOwnPropertyDescriptor: counting("getOwnPropertyDescriptor"),
    });
  const names = Array.from({ length }, (_, index) => `host-${index}`);
  const spec = (order) => ({ hosts: order.map((name) => counted({ name })) });
  const nodes = names.map((name) => [`k:${JSON.stringify({ name })}`, { ".": {}, "f:name": {} }]);
  const fieldsV1 = { "f:metadata": {}, "f:spec": { "f:hosts": counted(Object.fromEntries(nodes)) } };
  const managedFields = [{ manager: "us", operation: "Apply", fieldsV1 }];
  work({ metadata: { managedFields }, spec: spec(names) }, (reorder) => ({ metadata: {}, spec: spec(reorder(names)) }));
  return count;
}

const cluster = {
  client: { parts: { fieldManager: "us" } },
  cache: () => ({ managedFieldsOf: ({ metadata }) => metadata.managedFields }),
};

test.each(
  Object.entries({
    "telling that a body is applied": (live, body) => {
      const wish = { body: body((names) => names), once: new OnceFields(Widget, undefined) };
      expect(isAlreadyApplied(cluster, Widget, wish, live)).toBe(true);
    },
    "merging a body": (live, body) => {
      const reversed = body((names) => names.toReversed());
      expect(mergeBody(live, reversed, "us").object.spec.hosts).toHaveLength(live.spec.hosts.length);
    },
  }),
)("%s costs in proportion to the length of a keyed list", (_, work) => {
  expect(looks(400, work)).toBeLessThan(looks(100, work) * 5);
});

test("an item is found by its keys, by those that it has, or by its value", () => {
  const [tcp, udp, member] = [{}, {}, {}];
  const portOf = nodeFinder({ ".": {}, 'k:{"port":53,"protocol":"TCP"}': tcp, 'k:{"port":53,"protocol":"UDP"}': udp });
  expect(portOf({ protocol: "UDP", port: 53, name: "dns" })).toBe(udp);
  expect(portOf({ port: 53 })).toBe(tcp);
  expect(portOf({ port: "53" })).toBeUndefined();
  expect(nodeFinder({ 'v:"1"': {}, "v:1": member })(1)).toBe(member);
  expect(nodeFinder({ 'v:{"a":1,"b":2}': member })({ b: 2, a: 1 })).toBe(member);
});
