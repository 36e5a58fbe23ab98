// Holds the words that we take for an immutable field to what a real server says.
import { PersistentVolumeClaim, Pod, ServiceAccount } from "kubewright/kinds";
import { expect, test } from "vitest";
import { immutableFields } from "../../runtime/controller/children/apply-errors.js";
import { installCrds } from "../../tooling/control-plane/install-crds.js";
import { applying } from "../support/applying.js";
import { freshNamespace, unique } from "../support/cluster.js";
import { crd } from "../support/files.js";
import { sandboxTest } from "../support/sandbox.js";
import { isServerBefore } from "../support/server-version.js";

const a = { name: "a" };
const containers = (...names) => names.map((name) => ({ name, image: name }));
const pod = (spec, annotations) => ({
  metadata: { ...a, annotations },
  spec: { containers: containers("app"), ...spec },
});
const gated = (spec) => pod({ schedulingGates: [{ name: "first" }], ...spec });
const inZones = (...zones) => {
  const nodeSelectorTerms = zones.map((it) => ({ matchExpressions: [{ key: "zone", operator: "In", values: [it] }] }));
  return gated({
    affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } },
  });
};
const tolerating = (key) => pod({ tolerations: [{ key, operator: "Exists" }] });
const appArmor = (profile) => pod({}, { "container.apparmor.security.beta.kubernetes.io/app": profile });
const claim = (storage, more) => ({
  metadata: a,
  spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage } }, ...more },
});

async function refusalOf(client, kind, before, after, between) {
  await client.apply(kind, before);
  await between?.();
  return client.apply(kind, after).then(
    () => expect.unreachable("The server took the change."),
    (error) => error,
  );
}

test.each([
  ["a container is added", pod(), pod({ containers: containers("app", "more") }), "spec.containers"],
  ["an init container is removed", pod({ initContainers: containers("init") }), pod(), "spec.initContainers"],
  ["a toleration is changed", tolerating("a"), tolerating("b"), "spec.tolerations"],
  ["the deadline grows", pod({ activeDeadlineSeconds: 500 }), pod({ activeDeadlineSeconds: 900 }), "spec.activeDead"],
  ["the deadline is removed", pod({ activeDeadlineSeconds: 500 }), pod(), "spec.activeDeadlineSeconds"],
  ["a scheduling gate is added", pod(), gated(), "spec.schedulingGates"],
  [
    "its node selector changes",
    gated({ nodeSelector: { a: "1" } }),
    gated({ nodeSelector: { a: "2" } }),
    "spec.nodeSel",
  ],
  ["a node affinity term is added", inZones("a"), inZones("a", "b"), "spec.affinity"],
  ["a node affinity term is changed", inZones("a"), inZones("b"), "spec.affinity"],
  ["an AppArmor annotation is added", pod(), appArmor("unconfined"), "metadata.annotations"],
  ["an AppArmor annotation is removed", appArmor("unconfined"), pod(), "metadata.annotations"],
])("the field is named when, in a Pod, %s", async (_, before, after, field) => {
  const { client } = await freshNamespace();
  await client.apply(ServiceAccount, { metadata: { name: "default" } });
  const refusal = await refusalOf(client, Pod, before, after);
  expect(immutableFields(refusal), refusal.message).toContainEqual(expect.stringContaining(field));
});

test.each([
  ["shrinks", claim("2Gi"), claim("1Gi"), "spec.resources.requests.storage"],
  ...(isServerBefore("1.34")
    ? []
    : [
        [
          "loses its class",
          claim("2Gi", { volumeAttributesClassName: "fast" }),
          claim("2Gi"),
          "spec.volumeAttributesClassName",
        ],
      ]),
])("the field is named when a bound claim %s", async (_, before, after, field) => {
  const { client } = await freshNamespace();
  const status = { phase: "Bound", capacity: { storage: "2Gi" }, currentVolumeAttributesClassName: "fast" };
  const bind = () => client.patch(PersistentVolumeClaim, a, { type: "merge", subresource: "status", body: { status } });
  const refusal = await refusalOf(client, PersistentVolumeClaim, before, after, bind);
  expect(immutableFields(refusal), refusal.message).toContain(field);
});

test("the field is named when a CRD fixes it with a bare rule, and not when it has a wider one", async () => {
  const { client } = await freshNamespace();
  const group = `${unique("fixed")}.example.com`;
  const ruled = (rule) => ({ type: "integer", "x-kubernetes-validations": [{ rule }] });
  const properties = { fixed: ruled("self == oldSelf"), small: ruled("self == oldSelf || self < 2") };
  await installCrds(client, [crd({ group, spec: { type: "object", properties } })]);
  const kind = { apiVersion: `${group}/v1`, kind: "Thing", plural: "things", scope: "Namespaced" };
  const thing = (value) => ({ metadata: a, spec: { fixed: value, small: value } });
  expect(immutableFields(await refusalOf(client, kind, thing(1), thing(2)))).toEqual(["spec.fixed"]);
});

sandboxTest("a child Pod that gains a container is refused with advice", async (sandbox) => {
  const { want, ready } = await applying(sandbox, Pod, pod());
  await want(pod({ containers: containers("app", "more") }));
  await expect.poll(ready).toMatchObject({ status: "False" });
  expect((await ready()).message).toMatch(/spec.containers cannot be changed. Delete the object/);
});
