// The guard in the cluster and the chart's own check must agree on what a CRD loses.
import { CustomResourceDefinition } from "kubewright/kinds";
import { startTestCluster } from "kubewright/testing";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { manifestsOf } from "../../cli/deploy/manifests/manifests.js";
import { formatObjects } from "../../tooling/manifest/parse.js";
import { kubectl } from "../support/cluster.js";
import { quiet } from "../support/compile.js";
import { helm, writeChart } from "../support/helm.js";
import { lacks } from "../support/images.js";
import { integer, jarProject, object } from "../support/jar-project.js";

const list = (items) => ({ type: "array", items });
const map = (values) => ({ type: "object", additionalProperties: values });
const open = (properties) => object(properties, { "x-kubernetes-preserve-unknown-fields": true });
const nested = (depth, leaf) => (depth === 0 ? leaf : object({ in: nested(depth - 1, leaf) }));
const pair = { a: integer, b: integer };
const triple = (leaf) => object({ a: leaf, b: leaf, c: leaf });
const wide = (description) =>
  object(
    Object.fromEntries(Array.from({ length: 4000 }, (_, index) => [`f${index}`, triple({ ...integer, description })])),
  );

const INSTALLED = {
  plain: object(pair),
  list: list(object(pair)),
  map: map(object(pair)),
  open: open({ known: object(pair) }),
  deep: nested(20, object(pair)),
  anything: map(true),
  embedded: object(pair, { "x-kubernetes-embedded-resource": true }),
};

let cluster;
beforeAll(async () => {
  cluster = await startTestCluster();
});
afterAll(() => cluster.stop());

async function apply(project, ...flags) {
  const input = formatObjects([...(await manifestsOf(project, {}, quiet)).values()].flat());
  return kubectl(["apply", "--server-side", "-f", "-", ...flags], { input }, cluster.kubeconfig);
}
const isRefused = async (project) => {
  const { code, stderr } = await apply(project, "--dry-run=server");
  expect(stderr.slice(0, 600)).toMatch(code ? /'size\("This CRD lacks a field/ : /^$/);
  return code !== 0;
};

async function installed(fields, edit) {
  const jar = jarProject();
  expect(await apply(await jar.release("1.10.0", fields, edit))).toMatchObject({ code: 0 });
  const lacking = await jar.release("1.10.0", {});
  await vi.waitUntil(() => isRefused(lacking), { timeout: 30_000 });
  return jar;
}

describe.skipIf(lacks("helm"))("of a CRD with the same version", () => {
  let jar;
  beforeAll(async () => {
    jar = await installed(INSTALLED);
  });

  test.each([
    ["a new field", { plain: object({ ...pair, c: integer }) }],
    ["a new description", { deep: nested(20, object(pair, { description: "New." })) }],
    ["a field that is now preserved", { plain: open({ a: integer }) }],
    ["a preserved number that is now declared", { open: open({ known: object(pair), more: list(integer) }) }],
    ["a preserved object that is now declared as such", { open: open({ known: object(pair), more: open(pair) }) }],
    ["a map of anything that became preserved", { anything: open() }],
    ["a map of anything that became one of numbers", { anything: map(integer) }],
    [
      "a preserved object that is now pruned",
      { open: open({ known: object(pair), more: object(pair) }) },
      "open.more.*",
    ],
    [
      "preserved items that are now pruned",
      { open: open({ known: object(pair), more: list(object(pair)) }) },
      "open.more[*].*",
    ],
    ["a resource that is no longer embedded", { embedded: object(pair) }, "v1.spec.embedded.metadata"],
    ["a removed field", { plain: object({ a: integer }) }, "v1.spec.plain.b"],
    ["a renamed field", { plain: object({ a: integer, c: integer }) }, "v1.spec.plain.b"],
    ["an object that became a number", { plain: integer }, "v1.spec.plain.a"],
    ["a field of a list's items", { list: list(object({ a: integer })) }, "v1.spec.list[*].b"],
    ["a field of a map's values", { map: map(object({ a: integer })) }, "v1.spec.map[*].b"],
    ["a map that became an object", { map: object(pair) }, "v1.spec.map[*]"],
    ["unknown fields that are no longer preserved", { open: object({ known: object(pair) }) }, "v1.spec.open.*"],
    ["a field below a preserved object", { open: open({ known: object({ a: integer }) }) }, "v1.spec.open.known.b"],
    ["a deep field", { deep: nested(20, object({ a: integer })) }, ".in.in.b"],
  ])("%s", async (_, change, lost) => {
    const project = await jar.release("1.10.0", { ...INSTALLED, ...change });
    expect(await isRefused(project)).toBe(lost !== undefined);
    const flags = ["--dry-run=server", "--kubeconfig", cluster.kubeconfig, "--take-ownership"];
    const { stderr } = await helm(["install", jar.name, await writeChart(project), "-n", jar.namespace, ...flags]);
    expect(stderr).toEqual(lost ? expect.stringContaining(lost) : "");
  });
});

test("only a later version takes a field away", async () => {
  const jar = await installed(pair);
  const verdicts = {};
  for (const version of ["0.11.0", "1.9.9", "1.10.0-rc.2", "1.10.1", "2.0.0"]) {
    verdicts[version] = await isRefused(await jar.release(version, { a: integer }));
  }
  expect(verdicts).toEqual({ "0.11.0": true, "1.9.9": true, "1.10.0-rc.2": true, "1.10.1": false, "2.0.0": false });
});

test("a version can be removed once it is no longer served", async () => {
  const withV2 = (served) => (crd) => ({
    ...crd,
    spec: {
      ...crd.spec,
      versions: [...crd.spec.versions, { ...crd.spec.versions[0], name: "v2", served, storage: false }],
    },
  });
  const jar = await installed(pair, withV2(true));
  expect(await isRefused(await jar.release("1.10.0", pair))).toBe(true);
  expect(await apply(await jar.release("1.10.0", pair, withV2(false)))).toMatchObject({ code: 0 });
  expect(await isRefused(await jar.release("1.10.0", pair))).toBe(false);
});

test("a version that is not served keeps its fields while resources may be stored in it", async () => {
  const withV1 = (fields) => (crd) => {
    const [v1] = crd.spec.versions;
    const schema = { openAPIV3Schema: object({ spec: object(fields) }) };
    const versions = [
      { ...v1, schema, served: false, storage: false },
      { ...v1, name: "v2" },
    ];
    return { ...crd, spec: { ...crd.spec, versions } };
  };
  const jar = await installed(pair);
  expect(await apply(await jar.release("1.10.0", pair, withV1(pair)))).toMatchObject({ code: 0 });
  expect(await isRefused(await jar.release("1.10.0", pair, withV1({ a: integer })))).toBe(true);
});

test("a CRD of 16,000 fields can change all of them", async () => {
  const jar = await installed({ wide: wide("Old.") });
  expect(await isRefused(await jar.release("1.10.0", { wide: wide("New.") }))).toBe(false);
});

test("Argo CD and Flux find the CRD as they applied it, and never prune it", async () => {
  const theirs = { "argocd.argoproj.io/sync-options": "Delete=confirm, Validate=false" };
  const edit = (crd) => ({
    ...crd,
    metadata: { ...crd.metadata, annotations: theirs },
    spec: { ...crd.spec, preserveUnknownFields: false },
  });
  const jar = jarProject();
  const project = await jar.release("1.0.0", pair, edit);
  await apply(project);
  const [manifest] = (await manifestsOf(project, {}, quiet)).get(`crds/${jar.crdName}.yaml`);
  const live = await cluster.client.get(CustomResourceDefinition, { name: jar.crdName });
  expect(live).toMatchObject(manifest);
  expect(live.metadata.annotations).toMatchObject({
    "argocd.argoproj.io/sync-options": "Delete=confirm,Validate=false,ServerSideApply=true,Prune=false",
    "kustomize.toolkit.fluxcd.io/prune": "disabled",
  });
});
