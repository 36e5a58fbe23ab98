import { Deployment } from "kubewright/kinds";
import { configHash, recordedHash, trackSources } from "kubewright/workloads";
import { expect, test } from "vitest";
import { matcherFor } from "../../examples/reloader/src/rules.js";
import { reloaderHash } from "../../runtime/workloads/reload/config-hash.js";

const R = "reloader.stakater.com";
const source = { kind: "ConfigMap", metadata: { name: "app" }, data: { a: "b" } };
const matchOf = (subject, annotations) =>
  matcherFor({ type: "configmap", reloadAll: false, ...subject })({ name: "app", annotations }, true);

test.each(["1", "t", "T", "true", "True", "TRUE"])("auto: %j opts in", (value) => {
  expect(matchOf({ workload: { [`${R}/auto`]: value } })).toBe("used");
  expect(matchOf({ podTemplate: { [`configmap.${R}/auto`]: value } })).toBe("used");
});

test.each(["0", "f", "F", "false", "False", "FALSE", "no", "tRUE"])("auto: %j opts out of reload-all", (value) => {
  expect(matchOf({ workload: { [`${R}/auto`]: value }, reloadAll: true })).toBeUndefined();
});

test("search, match and ignore take only the word true", () => {
  expect(matchOf({ workload: { [`${R}/search`]: "True" } }, { [`${R}/match`]: "true" })).toBeUndefined();
  expect(matchOf({ workload: { [`${R}/search`]: "true" } }, { [`${R}/match`]: "True" })).toBeUndefined();
  expect(matchOf({ workload: { [`${R}/auto`]: "true" } }, { [`${R}/ignore`]: "True" })).toBe("used");
});

test("with auto on the pod template, an exclusion holds on the workload and on the template", () => {
  const [auto, exclude] = [{ [`${R}/auto`]: "true" }, { [`configmaps.exclude.${R}/reload`]: "app" }];
  expect(matchOf({ workload: exclude, podTemplate: auto })).toBeUndefined();
  expect(matchOf({ podTemplate: { ...auto, ...exclude } })).toBeUndefined();
});

function stamped(last, variable) {
  const annotations = { [`${R}/last-reloaded-from`]: JSON.stringify(last) };
  const env = variable ? [{ name: "STAKATER_APP_CONFIGMAP", value: variable }] : [];
  return { metadata: {}, spec: { template: { metadata: { annotations }, spec: { containers: [{ env }] } } } };
}

test.each([
  [{ type: "CONFIGMAP", name: "app", hash: "h" }, "h"],
  [{ kind: "configmap", name: "app", hash: "h" }, "h"],
  [{ type: "SECRET", name: "app", hash: "h" }, undefined],
  [{ type: "CONFIGMAP", name: "other", hash: "h" }, undefined],
])("last-reloaded-from %j gives the hash %j", (last, hash) => {
  expect(recordedHash(Deployment, stamped(last), source)).toBe(hash);
});

test.each([
  ["annotation", reloaderHash(source), "stale"],
  ["variable", "stale", reloaderHash(source)],
])("where Reloader has used both strategies, a current %s is enough", (_, hash, variable) => {
  const workload = stamped({ type: "CONFIGMAP", name: "app", hash }, variable);
  trackSources(Deployment, workload, [source]);
  expect(recordedHash(Deployment, workload, source)).toBe(configHash(source));
});

test("a source that is no longer tracked leaves nothing behind", () => {
  const workload = { metadata: { labels: { app: "a" }, annotations: {} } };
  const before = structuredClone(workload);
  trackSources(Deployment, workload, [source]);
  expect(workload).not.toEqual(before);
  trackSources(Deployment, workload, []);
  expect(workload).toEqual(before);
});
