// What a right controller may do without failing the check, and what the check owes its user.
import { defineController, Unchanged } from "kubewright";
import { ConfigMap, Deployment, PriorityClass, Secret } from "kubewright/kinds";
import { checkSpecs } from "kubewright/testing";
import { defineAdmission } from "kubewright/webhooks";
import { expect, onTestFinished, test, vi } from "vitest";
import { unique } from "../support/cluster.js";
import { properties, Thing } from "./thing.js";

const thing = {
  apiVersion: Thing.apiVersion,
  kind: Thing.kind,
  metadata: { name: "a" },
  spec: { size: 1, lockedName: "one" },
};

function check(field, controller, { others = [], ...options } = {}) {
  const fixed = Object.keys(properties).flatMap((it) => (it === field ? [] : `spec.${it}`));
  const controllers = [defineController(Thing, { owns: [ConfigMap], reconcile() {}, ...controller })];
  return checkSpecs({ controllers, sample: [thing, ...others], fixed, cases: 1, ...options });
}

test("admission may fill in a field when the resource is made", async () => {
  function mutate({ spec }, { old }) {
    if (!old) spec.derived ??= `from ${spec.size}`;
  }
  const reconcile = ({ spec }, ctx) => ctx.apply(ConfigMap, { data: { derived: spec.derived } }).then(() => {});
  const webhooks = [defineAdmission(Thing, { mutate })];
  expect(await check("size", { reconcile }, { webhooks })).toMatchObject({ cases: 1 });
});

test("a check says if admission has left it no other spec to try", async () => {
  const write = vi.spyOn(process.stderr, "write");
  onTestFinished(() => write.mockRestore());
  const notes = () => write.mock.calls.map(([text]) => String(text)).filter((it) => it.includes("no other spec"));
  expect(await check("size")).toMatchObject({ cases: 1 });
  expect(notes()).toEqual([]);

  const validate = ({ spec }, ctx) => (spec.size === 1 ? undefined : ctx.invalid("spec.size", "Use 1."));
  expect(await check("size", {}, { webhooks: [defineAdmission(Thing, { validate })] })).toMatchObject({ cases: 0 });
  expect(notes()).toEqual([expect.stringContaining("Give values for: spec.size\n")]);
});

test("no name is made up for a class that pods need", async () => {
  async function reconcile({ spec: { priorityClassName } }, ctx) {
    const labels = { app: "a" };
    const template = { metadata: { labels }, spec: { priorityClassName, containers: [{ name: "a", image: "a" }] } };
    await ctx.apply(Deployment, { spec: { selector: { matchLabels: labels }, template } });
  }
  expect(await check("priorityClassName", { owns: [Deployment], reconcile })).toMatchObject({
    notTried: ["spec.priorityClassName"],
  });
});

test("a change that the server does not allow is not counted, and its resource is finalized", async () => {
  const outside = new Set();
  const controller = {
    finalizer: "example.com/thing",
    reconcile: ({ metadata }) => void outside.add(metadata.uid),
    finalize: ({ metadata }) => void outside.delete(metadata.uid),
  };
  const report = await check("lockedName", controller);
  expect({ ...report, outside: outside.size }).toMatchObject({ cases: 0, notTried: ["spec.lockedName"], outside: 0 });
});

test.each([
  ["suspend", undefined],
  ["manual", Unchanged],
])("a resource that is paused by %s may keep its children", async (field, result) => {
  async function reconcile({ spec }, ctx) {
    if (spec[field]) return result;
    await ctx.apply(ConfigMap, {});
  }
  expect(await check(field, { reconcile }, { values: { [`spec.${field}`]: [true] } })).toMatchObject({ cases: 1 });
});

test("a finalizer may hold an object of the sample", async () => {
  const held = new ConfigMap({ metadata: { name: "held", finalizers: ["example.com/in-use"] } });
  await check(undefined, {}, { others: [held] });
});

test("the sample may have a cluster-scoped object", async () => {
  const shared = new PriorityClass({ metadata: { name: unique("specs") }, value: 1 });
  async function reconcile({ spec }, ctx) {
    await ctx.require(PriorityClass, shared.metadata.name);
    await ctx.apply(ConfigMap, { data: { size: `${spec.size}` } });
  }
  expect(await check("size", { reads: [PriorityClass], reconcile }, { others: [shared], cases: 2 })).toMatchObject({
    changedNothing: [],
  });
});

test("a value may follow a slow clock, such as the date", async () => {
  let sandboxes = 0;
  async function reconcile({ spec }, ctx) {
    await ctx.apply(ConfigMap, { data: { size: `${spec.size}`, isFirstDay: `${sandboxes <= 4}` } });
  }
  await check("size", { reconcile }, { reset: () => sandboxes++ });
});

test("a failure shows no data of a Secret", async () => {
  const reconcile = ({ data }) => {
    if (data.password !== btoa("hunter2")) throw new Error("no");
  };
  const { message } = await checkSpecs({
    controllers: [defineController(Secret, { reconcile })],
    sample: [new Secret({ metadata: { name: "a" }, stringData: { password: "hunter2" } })],
    values: { "stringData.password": ["hunter3"] },
  }).catch((error) => error);
  expect(message).toContain("The change: stringData.password");
  expect(message).not.toContain("hunter");
});

test.each([
  [{ values: { "spec.size.typo": [1] } }, "finds no field spec.size.typo"],
  [{ concurrency: 0 }, "concurrency must be"],
  [{ seed: NaN }, "seed must be"],
])("%j is refused", (options, words) => expect(check("size", {}, options)).rejects.toThrow(words));
