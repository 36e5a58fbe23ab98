import { expect, test } from "vitest";
import { changeOf } from "../../cli/preview/changes.js";
import { rebased } from "../../tooling/simulation/named-lists.js";
import { SecretValues } from "../../tooling/simulation/secret-values.js";

const objectOf = (apiVersion, kind, rest) => ({ apiVersion, kind, metadata: { name: "a" }, ...rest });
const template = (container) => ({ spec: { containers: [{ name: "app", ...container }] } });
const deployment = (container, spec) =>
  objectOf("apps/v1", "Deployment", { spec: { template: template(container), ...spec } });

function change(live, now, { deleted, secret } = {}) {
  const secrets = new SecretValues();
  secrets.noteExchange(
    { method: "POST", path: "/api/v1/namespaces/shop/secrets", body: JSON.stringify({ stringData: { secret } }) },
    {},
  );
  return changeOf({ live, now, deleted }, secrets)[0];
}

test("a new order shows, also when an item changed too", () => {
  const variable = (name, value) => ({ name, value });
  const { fields } = change(
    deployment({ env: [variable("A", "1"), variable("B", "$(A)")] }),
    deployment({ env: [variable("B", "$(A)"), variable("A", "2")] }),
  );
  expect(fields).toEqual([
    { path: "spec.template.spec.containers[app].env[A].value", before: "1", after: "2" },
    { path: "spec.template.spec.containers[app].env (order)", before: ["A", "B"], after: ["B", "A"] },
  ]);
});

const rollout = (spec) => objectOf("argoproj.io/v1alpha1", "Rollout", { spec });
const custom = (image) => objectOf("example.com/v1", "Fleet", { spec: { pods: template({ image }) } });
const pod = (image) => objectOf("v1", "Pod", template({ image }));
const set = (serviceName) => objectOf("apps/v1", "StatefulSet", { spec: { serviceName, template: template() } });
const paused = (status) => ({ ...deployment({}, { paused: true }), status });
const cronJob = (image) =>
  objectOf("batch/v1", "CronJob", { spec: { jobTemplate: { spec: { template: template({ image }) } } } });

test.each([
  ["a new restartAt", true, rollout({}), rollout({ restartAt: "2026-01-01T00:00:00Z" })],
  ["a custom kind's pod template", true, custom("1"), custom("2")],
  ["a Pod's image", true, pod("1"), pod("2")],
  ["a Pod that is made again", true, pod("1"), pod("1"), "with-dependents"],
  ["a StatefulSet that is deleted with its pods", true, set("a"), set("b"), "with-dependents"],
  ["a StatefulSet that leaves its pods", false, set("a"), set("b"), "alone"],
  [
    "another group's Pod",
    false,
    objectOf("a.io/v1", "Pod", { spec: {} }),
    objectOf("a.io/v1", "Pod", { spec: { n: 1 } }),
  ],
  ["a CronJob's template", false, cronJob("1"), cronJob("2")],
  ["a paused Deployment", false, deployment({ image: "1" }), deployment({ image: "2" }, { paused: true })],
  ["a Deployment that is resumed with old pods", true, paused({ replicas: 1 }), deployment({})],
  ["a Deployment that is resumed with new pods", false, paused({ replicas: 1, updatedReplicas: 1 }), deployment({})],
  ["more replicas", false, deployment({}, { replicas: 1 }), deployment({}, { replicas: 2 })],
])("%s: restarts is %s", (_what, restarts, live, now, deleted) => {
  expect(change(live, now, { deleted }).restarts).toBe(restarts);
});

test("the uid that a new Job gets is no change", () => {
  const job = (uid, image) =>
    objectOf("batch/v1", "Job", {
      spec: { selector: { matchLabels: { "batch.kubernetes.io/controller-uid": uid } }, template: template({ image }) },
    });
  const { fields } = change(job("old", "1"), job("new", "2"), { deleted: "with-dependents" });
  expect(fields.map(({ path }) => path)).toEqual(["spec.template.spec.containers[app].image"]);
});

const configMap = (data) => objectOf("v1", "ConfigMap", { data });

test.each([
  ["a rotated value", configMap({ url: "db://me:old-secret@host" }), configMap({ url: "db://me:new-secret@host" })],
  ["a key", configMap({}), objectOf("v1", "ConfigMap", { data: {}, list: [{ "new-secret": 1 }] })],
  ["a new object's name", undefined, { ...configMap({}), metadata: { name: "for-new-secret" } }],
])("no Secret's value shows in %s", (_where, live, now) => {
  // The same change shows its values where no Secret is involved.
  const plain = JSON.parse(JSON.stringify(now).replace("secretKeyRef", "configMapKeyRef"));
  expect(JSON.stringify(change(live, plain, { secret: "unrelated" }))).toMatch(/old-secret|new-secret/);
  expect(JSON.stringify(change(live, now, { secret: "new-secret" }))).not.toMatch(/old-secret|new-secret/);
});

test("the value of a variable that moves to a Secret is hidden, and that of one that moves to a ConfigMap is not", () => {
  const live = deployment({ env: [{ name: "A", value: "old-secret" }] });
  const movedTo = (source) => deployment({ env: [{ name: "A", valueFrom: { [source]: { name: "s", key: "k" } } }] });
  expect(JSON.stringify(change(live, movedTo("configMapKeyRef")))).toContain("old-secret");
  expect(JSON.stringify(change(live, movedTo("secretKeyRef")))).not.toContain("old-secret");
});

test("a Secret's value is hidden as a number too", () => {
  const { fields } = change(deployment({}), deployment({}, { pin: 123456 }), { secret: "123456" });
  expect(fields).toEqual([{ path: "spec.pin", after: "(hidden)" }]);
});

test("two changes to one list of named items are both kept", () => {
  const list = (a, b, ...more) => ({ items: [{ name: "a", n: a }, { name: "b", n: b }, ...more], gone: a });
  const theirs = { items: list(1, 2, { name: "c" }).items };
  expect(rebased(list(1, 1), { ...list(2, 1), gone: 1 }, theirs)).toEqual({ items: list(2, 2, { name: "c" }).items });
});
