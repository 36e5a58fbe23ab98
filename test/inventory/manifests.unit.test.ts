import { expect, test } from "vitest";
import { MAX_CHILDREN, readManifests } from "../../runtime/controller/inventory/manifests.js";

const object = (metadata = {}, rest = {}) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name: "a", ...metadata },
  ...rest,
});
const list = (...items) => ({ apiVersion: "v1", kind: "List", items });
const read = (given, groups = "*") => readManifests(given, { groups });

function refusal(given, groups) {
  try {
    read(given, groups);
  } catch (error) {
    expect(error.reason).toBe("InvalidObjects");
    return error.message;
  }
  return "accepted";
}

test("empty documents are skipped, a List is opened, and each object keeps its place", () => {
  const places = read([null, object(), list(object(), object()), list()]).map(({ place }) => place);
  expect(places).toEqual(["objects[1]", "objects[2].items[0]", "objects[2].items[1]"]);
});

test("a template's nulls are dropped from a copy", () => {
  const given = object({ labels: null, namespace: null }, { data: null });
  const before = structuredClone(given);
  expect(read([given])[0].object).toStrictEqual(object());
  expect(given).toStrictEqual(before);
});

test("only an aggregated ClusterRole loses its rules", () => {
  const role = (rest) => object({}, { apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRole", ...rest });
  const manifests = read([role({ rules: [], aggregationRule: {} }), role({ rules: [] })]);
  expect(manifests.map((it) => it.object.rules)).toEqual([undefined, []]);
});

test("a kind of another group that is called ClusterRole keeps its rules", () => {
  const given = object({}, { apiVersion: "example.com/v1", kind: "ClusterRole", aggregationRule: {}, rules: [1] });
  expect(read([given])[0].object).toEqual(given);
});

test.each(["system:auth-delegator", "v1.example.com", "a".repeat(253)])("takes the name %s", (name) =>
  expect(refusal([object({ name })])).toBe("accepted"),
);

test.each([undefined, "", ".", "..", "a/b", "a%2Fb", "a\nb", 7, "a".repeat(254)])("refuses the name %j", (name) =>
  expect(refusal([object({ name })])).toContain("objects[0] (ConfigMap) has no valid metadata.name"),
);

test.each([
  ["text", "objects[1] is not an object"],
  [undefined, "objects[1] is not an object"],
  [[object()], "objects[1] is not an object"],
  [list(object(), 1), "objects[1].items[1] is not an object"],
  [{}, "objects[1] has no valid kind"],
  [object({}, { kind: "a/b" }), "objects[1] has no valid kind"],
  [object({}, { apiVersion: undefined }), "objects[1] (ConfigMap) has no valid apiVersion"],
  [object({}, { apiVersion: "a/b/c" }), "has no valid apiVersion"],
  [object({}, { apiVersion: "../v1" }), "has no valid apiVersion"],
  [object({}, { metadata: "a" }), "has no valid metadata.name"],
  [object({ namespace: "A" }), "objects[1] (ConfigMap a) has a metadata.namespace that is not valid"],
  [object({ labels: ["a"] }), "has metadata.labels that is not a map"],
  [object({ annotations: { port: 80 } }), "not text in metadata.annotations.port. Put it in quotes"],
  [object({ ownerReferences: [null] }), "that is not a list"],
  [object({ finalizers: "a" }), "that is not a list"],
])("refuses %j", (item, message) => expect(refusal([object(), item])).toContain(message));

test.each(["data", "stringData"])("a Secret's bad %s is named, and not quoted", (field) => {
  const message = refusal([object({}, { kind: "Secret", [field]: { pin: 987654 } })]);
  expect(message).toContain(`${field}.pin`);
  expect(message).not.toContain("987654");
});

test("a group must be among those declared", () => {
  const objects = [object(), object({}, { apiVersion: "apps/v1" })];
  expect(refusal(objects, ["", "apps"])).toBe("accepted");
  expect(refusal(objects, [""])).toContain('objects[1] (ConfigMap a) is of the group "apps"');
  expect(refusal(objects, ["apps"])).toContain('objects[0] (ConfigMap a) is of the group ""');
});

test("a missing list is not an empty one, and a List's items count towards the limit", () => {
  for (const given of [undefined, null, object()]) expect(refusal(given)).toContain("no list of objects");
  const most = Array.from({ length: MAX_CHILDREN }, () => object());
  expect(read(most)).toHaveLength(MAX_CHILDREN);
  expect(refusal([object(), list(...most)])).toContain(`over ${MAX_CHILDREN} objects`);
});
