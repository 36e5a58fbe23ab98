import fs from "node:fs";
import { expect, test } from "vitest";
import { nameMatcher } from "../../examples/reloader/src/name-patterns.js";
import { matcherFor } from "../../examples/reloader/src/rules.js";
import { parseDuration } from "../../runtime/resource/duration.js";
import { reloaderHash } from "../../runtime/workloads/reload/config-hash.js";
import { containerFor } from "../../runtime/workloads/reload/references.js";
import { reloaderEnvName } from "../../runtime/workloads/reload/stamps.js";

const vectors = JSON.parse(fs.readFileSync("test/fixtures/vectors/reload-hash.json", "utf8"));

test.each(vectors.configMap)("ConfigMap: $name", ({ object, go }) =>
  expect(reloaderHash({ kind: "ConfigMap", ...object })).toBe(go.hash),
);

test.each(vectors.secret)("Secret: $name", ({ object, go }) =>
  expect(reloaderHash({ kind: "Secret", ...object })).toBe(go.hash),
);

test.each(vectors.envName)("variable: $resourceName", ({ type, resourceName, go }) => {
  expect(reloaderEnvName({ kind: type === "secret" ? "Secret" : "ConfigMap", metadata: { name: resourceName } })).toBe(
    go.envName,
  );
});

/** The vectors are from Reloader's v2 branch. Where its releases differ, the example follows them. */
const RELEASED = {
  "value is case-sensitive": { reload: true, auto: true },
  "exclude on the workload, auto on the pod template": { reload: false },
};

test.each(vectors.match.map((vector) => ({ ...vector, go: RELEASED[vector.name] ?? vector.go })))(
  "match: $name",
  ({ type, resourceName, resourceAnnotations, workloadAnnotations, podAnnotations, referenced, autoReloadAll, go }) => {
    const matcher = matcherFor({
      type,
      workload: workloadAnnotations,
      podTemplate: podAnnotations,
      reloadAll: autoReloadAll,
    });
    expect(matcher({ name: resourceName, annotations: resourceAnnotations }, referenced)).toBe(
      go.reload ? (go.auto ? "used" : "named") : undefined,
    );
  },
);

test.each(vectors.container)("container: $name", ({ auto, podSpec, go }) => {
  expect(containerFor(podSpec, { kind: "ConfigMap", metadata: { name: "app" } }, auto ? "using" : "first").name).toBe(
    go.container,
  );
});

// A backtracking engine would not finish these.
test.each(["(a+)+b", "(a|aa)*b", "((a{999}){999}){999}", `${"(a*)*".repeat(50_000)}b`, "a{999}b,".repeat(30_000)])(
  "a hostile pattern cannot hang the matcher (%#)",
  (pattern) => {
    expect(nameMatcher(pattern)("a".repeat(253))).toBe(false);
  },
);

test("Go durations", () => {
  expect(["0", "1h30m", "1.5s", ".5m", "300ms", "2µs", "-1s", "1.h"].map(parseDuration)).toEqual([
    0, 5_400_000, 1500, 30_000, 300, 0.002, -1000, 3_600_000,
  ]);
  for (const text of ["", "5", "1d", "1 h", "h", "1hx", "1e3s", "9999999h"]) {
    expect([text, parseDuration(text)]).toEqual([text, undefined]);
  }
});
