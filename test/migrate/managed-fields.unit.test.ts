import { expect, test } from "vitest";
import { cleanEntries } from "../../cli/migrate/managed-fields.js";
import { versionedKind } from "../support/versions.js";

const { V2 } = versionedKind("a.dev");
const to = { kind: V2, schema: JSON.parse(V2["~schema"]), servedApiVersions: ["a.dev/v2", "a.dev/v3"] };
const entry = (version, operation, spec, rest) => ({
  ...{ manager: "user", operation, apiVersion: `a.dev/${version}` },
  fieldsV1: { "f:spec": spec, ...rest },
});

test("entries of served versions are left alone", () => {
  expect(cleanEntries([entry("v3", "Apply", { "f:zone": {} })], to)).toBeUndefined();
});

test("an entry keeps the paths that both versions have, and the others are reported", () => {
  const labels = { "f:metadata": { "f:labels": { "f:a": {} } } };
  const shared = { "f:image": {}, "f:ports": { 'k:{"name":"web"}': { ".": {}, "f:port": {} } } };
  const old = entry("v1", "Apply", { ...shared, "f:size": {}, "f:users": { 'k:{"id":1}': {} } }, labels);
  expect(cleanEntries([old], to)).toEqual({
    entries: [entry("v2", "Apply", shared, labels)],
    disowned: ["spec.size", "spec.users[*]"].map((path) => ({ manager: "user", path })),
  });
});

test("an entry with nothing left goes, and does not come to own the whole spec", () => {
  expect(cleanEntries([entry("v1", "Update", { "f:size": {} })], to)).toEqual({ entries: [], disowned: [] });
});

test("one manager's updates at two versions become one entry", () => {
  const entries = [
    entry("v1", "Update", { "f:image": {}, "f:backup": {} }),
    entry("v2", "Update", { "f:backup": { "f:keep": {} } }),
  ];
  expect(cleanEntries(entries, to).entries).toEqual([
    entry("v2", "Update", { "f:image": {}, "f:backup": { ".": {}, "f:keep": {} } }),
  ]);
});
