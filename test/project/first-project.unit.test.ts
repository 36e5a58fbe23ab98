import fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { generate } from "../../generator/project/generate.js";
import { quiet } from "../support/compile.js";
import { crd, scratch, writeFiles } from "../support/files.js";

async function firstRun(files) {
  const root = scratch({ "defs/thing.json": JSON.stringify(crd()), ...files });
  const warnings = [];
  await generate({ root, inputs: [join(root, "defs")], reporter: { ...quiet, warn: (text) => warnings.push(text) } });
  return { root, warnings, read: (path) => fs.readFileSync(join(root, path), "utf8") };
}

test("a stub's unit test gives the CRDs, so that reconcile gets the defaults that its types promise", async () => {
  const { root, read } = await firstRun();
  const givesCrds = /reconcileOnce\(.*crds: \["defs"\]/;
  expect(read("src/controllers/thing.test.ts")).toMatch(givesCrds);

  writeFiles(root, { "defs/later.json": JSON.stringify(crd({ kind: "Later" })) });
  await generate({ root, inputs: [], reporter: quiet });
  expect(read("src/controllers/later.test.ts")).toMatch(givesCrds);
});

test("a stub's check of specs is given the admission of its kind", async () => {
  const from = `../generated/${crd().spec.group}/v1/index.js`;
  const admission = (kind) => `import { ${kind} } from "${from}";\nexport default defineAdmission(${kind}, {});`;
  const { read } = await firstRun({ "src/webhooks/a.ts": admission("Other"), "src/webhooks/b.ts": admission("Thing") });
  expect(read("src/controllers/thing.test.ts")).toMatch(
    /import admission from "..\/webhooks\/b.js";.*\n {4}webhooks: \[admission\],/s,
  );
});

const NPM_INIT = {
  name: "mine",
  version: "1.0.0",
  main: "index.js",
  scripts: { test: 'echo "Error: no test specified" && exit 1' },
  license: "MIT",
  type: "commonjs",
  dependencies: { kubewright: "file:kubewright.tgz" },
};

test("the package.json of npm init is completed, and keeps its answers", async () => {
  const { read, warnings } = await firstRun({ "package.json": JSON.stringify(NPM_INIT) });
  const completed = JSON.parse(read("package.json"));
  expect(warnings).toEqual([]);
  expect(completed).toMatchObject({
    name: "mine",
    version: "1.0.0",
    license: "MIT",
    type: "module",
    scripts: { test: "vitest run", dev: "kubewright dev" },
    dependencies: NPM_INIT.dependencies,
    devDependencies: { vitest: expect.any(String) },
  });
  expect(completed).not.toHaveProperty("main");
});

test.each([
  ["a script", { scripts: { ...NPM_INIT.scripts, start: "node ." } }, {}],
  ["another dependency", { dependencies: { express: "5" } }, {}],
  ["a main file", {}, { "index.js": "" }],
])("a package.json with %s is left alone", async (_, changes, files) => {
  const text = JSON.stringify({ ...NPM_INIT, ...changes });
  const { read, warnings } = await firstRun({ "package.json": text, ...files });
  expect(read("package.json")).toBe(text);
  expect(warnings).toEqual([expect.stringContaining("npm pkg set")]);
});
