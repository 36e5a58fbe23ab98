import fs from "node:fs";
import { join } from "node:path";
import { checkRoundTrips } from "kubewright/testing";
import { expect, test } from "vitest";
import { admissionFiles } from "../../generator/add/admission.js";
import { conversionFiles } from "../../generator/add/conversion.js";
import { projectKinds, versionInUse } from "../../generator/add/find-kind.js";
import { generate } from "../../generator/project/generate.js";
import { compile, quiet } from "../support/compile.js";
import { kubewright, scratch, writeFiles } from "../support/files.js";
import { versionedKind } from "../support/versions.js";

const config = { crds: ["crds"] };
const { crd } = versionedKind("example.com");
const withVersions = (count) => ({
  "crds/app.json": JSON.stringify({ ...crd, spec: { ...crd.spec, versions: crd.spec.versions.slice(0, count) } }),
});
const PATH = "src/webhooks/app-conversion.ts";

async function project(count) {
  const root = scratch(withVersions(count));
  await generate({ root, inputs: [join(root, "crds")], reporter: quiet });
  return {
    root,
    read: (path) => fs.readFileSync(join(root, path), "utf8"),
    kinds: () => projectKinds(root, config, quiet),
  };
}

test("a conversion's stub fails to compile only where the versions differ, and works once that is filled in", async () => {
  const { root, read, kinds } = await project(2);
  expect(await kubewright(root, ["add", "conversion", "app"])).toMatchObject({
    code: 0,
    stderr: "",
    stdout: expect.stringContaining("FILL_IN"),
  });
  expect(read("vitest.setup.ts")).toMatch(/import appConversion from[^]*conversions: \[appConversion\]/);
  const unfinished = [...read(PATH).matchAll(/(\w+): FILL_IN/g)].map(([, key]) => key);
  expect(unfinished).toEqual(["replicas", "tier", "quota", "backup", "protocol", "users", "bucket", "size", "legacy"]);
  for (const kind of ["App", "pods"]) {
    writeFiles(root, Object.fromEntries(await admissionFiles(root, config, await kinds(), kind)));
  }
  expect(read("src/controllers/app.test.ts")).toMatch(
    /import admission from "..\/webhooks\/app-admission.js";[^]*checkSpecs\([^]*webhooks: \[admission\]/,
  );
  expect(compile(root)).toEqual({ [PATH]: unfinished.map(() => "Cannot find name 'FILL_IN'.") });

  const filled = read(PATH)
    .replace("size: FILL_IN", "size: app.spec.replicas")
    .replace("replicas: FILL_IN", "replicas: app.spec.size");
  writeFiles(root, { [PATH]: filled.replaceAll("FILL_IN", "undefined") });
  expect(compile(root)).toEqual({});
  await checkRoundTrips((await import(join(root, PATH))).default, { cases: 20 });
});

test("after a new version, only its import and its spoke are added to the user's file", async () => {
  const { root, read, kinds } = await project(2);
  writeFiles(root, Object.fromEntries(conversionFiles(root, await kinds(), "App", quiet)));
  const mine = `\uFEFF// V3 is mine.\nconst V3 = 1;\n${read(PATH)}`.replaceAll("\n", "\r\n");
  writeFiles(root, { [PATH]: mine });
  expect(conversionFiles(root, await kinds(), "App", quiet).size).toBe(0);
  writeFiles(root, withVersions(3));
  const edited = conversionFiles(root, await kinds(), "App", quiet).get(PATH);
  const added = /\r\nimport \{ App as V3_2 .*|\r\n {4}spoke\(V3_2, App, [^]*?\r\n {4}\}\),/g;
  expect(edited.match(added)).toHaveLength(2);
  expect(edited.replace(added, "")).toBe(mine);
});

test.each([
  [["v1", "v2"], "v2"],
  [["v1alpha1", "v1", "v1beta1"], "v1"],
  [["v1beta2", "v1beta10", "v2alpha1"], "v1beta10"],
  [["v1", "v2alpha1"], "v1"],
  [["old", "v1alpha1"], "v1alpha1"],
])("of the versions %j, the hub is %s, which will outlive the others", async (names, hub) => {
  const versions = names.map((name, index) => ({ ...crd.spec.versions[0], name, served: !index, storage: !index }));
  const root = scratch({ "crds/app.json": JSON.stringify({ ...crd, spec: { ...crd.spec, versions } }) });
  const files = conversionFiles(root, await projectKinds(root, config, quiet), "App", quiet);
  expect(files.get(PATH)).toContain(`import { App } from "../generated/example.com/${hub}/index.js";`);
});

test("it says why it cannot add", async () => {
  const { root, kinds } = await project(1);
  const found = await kinds();
  expect(() => conversionFiles(root, found, "App", quiet)).toThrow("has only one version");
  await expect(admissionFiles(root, config, found, "Deploymnet")).rejects.toThrow('Did you mean "Deployment"?');
  writeFiles(root, { "src/webhooks/app-admission.ts": "// mine" });
  await expect(admissionFiles(root, config, found, "App")).rejects.toThrow("exists already");
});

test("the version in use is the kind's own, and not that of another kind that its controller imports", async () => {
  const { root, kinds } = await project(2);
  const [kind] = await kinds();
  const [first, second] = kind.crd.versions.map(({ name }) => name);
  for (const [own, other] of [
    [first, second],
    [second, first],
  ]) {
    writeFiles(root, {
      "src/controllers/app.ts": `import { Backup } from "../generated/example.com/${other}/index.js";
        import { App, type AppSpec } from "../generated/example.com/${own}/index.js";
        export default defineController(App, {});`,
    });
    expect(versionInUse(root, kind).name).toBe(own);
  }
});
