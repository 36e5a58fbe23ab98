// What becomes of installed packages in the image of `build`. Each program runs outside the checkout, with the project gone.
import fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { writeAppFolder } from "../../cli/deploy/bundle/app-folder.js";
import { bundleUnit, nodeArguments } from "../../cli/deploy/bundle/bundle.js";
import { tarOf } from "../../cli/deploy/image/tar.js";
import { loadProject } from "../../generator/project/project.js";
import { exec, mustExec, scratch, writeFiles } from "../support/files.js";

/** The files of a package in `folder`. */
function installed(folder, code, files = {}, manifest = {}) {
  const all = { "package.json": JSON.stringify({ main: "index.js", ...manifest }), "index.js": code, ...files };
  return Object.fromEntries(Object.entries(all).map(([path, text]) => [`node_modules/${folder}/${path}`, text]));
}

/** In an image, its controller prints what the package `it` answers, and exits. */
function projectWith(files, links = {}, programs = []) {
  const root = scratch({
    "package.json": '{"type":"module"}',
    "kubewright.config.ts": 'export default { name: "shop" }',
    "src/controllers/pod.ts": `import { answer } from "it"; import { defineController } from "kubewright";
      import { Pod } from "kubewright/kinds";
      if (process.env.IN_IMAGE) { process.stdout.write(String(await answer())); process.exit(0); }
      export default defineController(Pod, { reconcile() {} });`,
    ...files,
  });
  for (const [path, target] of Object.entries(links)) fs.symlinkSync(target, join(root, "node_modules", path));
  for (const path of programs) fs.chmodSync(join(root, path), 0o755);
  return loadProject(root);
}

async function imageOf(files, links) {
  const project = await projectWith(files, links);
  const image = Object.fromEntries(await bundleUnit(project, { ...project, name: "pod" }));
  fs.rmSync(project.root, { recursive: true });
  return image;
}

async function answerOf(image) {
  const app = fs.mkdtempSync(join(tmpdir(), "kubewright-image-"));
  onTestFinished(() => fs.rmSync(app, { recursive: true }));
  writeFiles(app, image);
  const { stdout, stderr } = await exec(process.execPath, nodeArguments(app), { env: { IN_IMAGE: "yes" } });
  return stdout + stderr;
}

const packagesIn = (image) => Object.keys(image).filter((path) => path.startsWith("node_modules/"));
const DATA = { "data/answer.txt": "42" };
const READS = 'exports.answer = () => require("fs").readFileSync(`${__dirname}/data/answer.txt`, "utf8");';

test.each([
  ["__dirname", installed("it", READS, DATA)],
  [
    "import.meta.url",
    installed(
      "it",
      'import fs from "fs"; export const answer = () => fs.readFileSync(new URL("data/answer.txt", import.meta.url));',
      DATA,
      { type: "module" },
    ),
  ],
  [
    "require.resolve",
    installed("it", 'exports.answer = () => require("fs").readFileSync(require.resolve("./data/answer.txt"));', DATA),
  ],
  [
    "a computed require",
    installed("it", 'exports.answer = (name = "./late") => require(name);', { "late.js": "module.exports = 42;" }),
  ],
  [
    "a computed import",
    installed("it", 'exports.answer = async (name = "./late.js") => (await import(name)).default;', {
      "late.js": "module.exports = 42;",
    }),
  ],
  [
    "a package that it depends on",
    { ...installed("it", 'exports.answer = require("inner").answer;'), ...installed("inner", READS, DATA) },
  ],
])("a package that finds files by %s works", async (_, files) => {
  expect(await answerOf(await imageOf(files))).toBe("42");
});

test("a plain package is only bundled, whatever its comments say", async () => {
  const image = await imageOf(installed("it", "// It needs no __dirname.\nexports.answer = () => 42;", DATA));
  expect([await answerOf(image), packagesIn(image)]).toEqual(["42", []]);
});

test("in pnpm's layout, each package keeps its own versions, and shares the one that it shared", async () => {
  const inStore = (id, name, ...rest) => installed(`.pnpm/${id}/node_modules/${name}`, ...rest);
  const link = (from, name, id) => ({ [`.pnpm/${from}/node_modules/${name}`]: `../../${id}/node_modules/${name}` });
  const image = await imageOf(
    {
      ...inStore(
        "it@1",
        "it",
        'const r = require("reader"); exports.answer = () => [r.answer(), r.old.n, r.lib.n, r.lib === require("lib")];',
      ),
      ...inStore("reader@1", "reader", `${READS} exports.old = require("old"); exports.lib = require("lib");`, DATA, {
        dependencies: { old: "1" },
      }),
      ...inStore("old@1", "old", 'exports.n = require("lib").n;', {}, { dependencies: { lib: "1", reader: "1" } }),
      ...inStore("lib@1", "lib", "exports.n = 1;"),
      ...inStore("lib@2", "lib", "exports.n = 2;"),
    },
    {
      it: ".pnpm/it@1/node_modules/it",
      ...link("it@1", "reader", "reader@1"),
      ...link("it@1", "lib", "lib@2"),
      ...link("reader@1", "old", "old@1"),
      ...link("reader@1", "lib", "lib@2"),
      ...link("old@1", "lib", "lib@1"),
      ...link("old@1", "reader", "reader@1"),
    },
  );
  expect(await answerOf(image)).toBe("42,1,2,true");
});

const TRIES_ADDONS = `try { require("./native/build/fast.node"); } catch {}
  try { require("features"); } catch {}`;
const COMPILED = {
  "node_modules/it/native/build/fast.node": "for this machine",
  "node_modules/it/native/build/Makefile": "for this machine",
  ...installed("features", 'require("./build/features.node");', { "binding.gyp": "", "build/features.node": "" }),
};

test.each([
  ["is bundled", "exports.answer = () => 42;"],
  ["reads its own files", READS],
])("a package that %s works without its optional addons, compiled here or not", async (_, code) => {
  const files = installed(
    "it",
    TRIES_ADDONS + code,
    { ...DATA, "native/binding.gyp": "" },
    { optionalDependencies: { features: "*" } },
  );
  const image = await imageOf({ ...files, ...COMPILED });
  expect(await answerOf(image)).toBe("42");
  const withoutMap = ({ "operator-main.mjs.map": _map, ...rest }) => Object.entries(rest).map(String);
  expect(withoutMap(await imageOf(files))).toEqual(withoutMap(image));
});

test.each([
  ["by its path", installed("it", 'exports.answer = () => require("./build/db.node");')],
  ["through a loader", installed("it", 'exports.answer = () => require("bindings")("db");')],
  ["that it compiles", installed("it", "exports.answer = (path) => require(path);", { "binding.gyp": "" })],
  ["that it ships", installed("it", "exports.answer = (path) => require(path);", { "prebuilt/db.node": "" })],
  [
    "from a package for this processor",
    {
      ...installed("it", "exports.answer = (name) => require(name);", {}, { optionalDependencies: { here: "*" } }),
      ...installed("here", "", {}, { cpu: [process.arch] }),
    },
  ],
])("a package that needs an addon %s is refused", async (_, files) => {
  await expect(imageOf(files)).rejects.toThrow(/it uses a native addon.*Dockerfile/);
});

test("a package that tries each addon, and throws if none loads, is refused", async () => {
  const code = `try { exports.answer = require("here").answer; } catch { throw new Error("No binding was found"); }`;
  const here = installed("here", "exports.answer = () => 42;", { "binding.gyp": "" });
  await expect(imageOf({ ...installed("it", code), ...here })).rejects.toThrow(/No binding was found[^]*Dockerfile/);
});

test.skipIf(process.platform === "win32")("a copied package can start a program of its own", async () => {
  const code = 'const it = require("child_process").execFileSync(`${__dirname}/bin/it`); exports.answer = () => it;';
  const files = installed("it", code, { "bin/it": "#!/bin/sh\nprintf 42", ...DATA });
  const project = await projectWith(files, {}, ["node_modules/it/bin/it"]);
  const folder = scratch({ "layer.tar": await tarOf(await bundleUnit(project, { ...project, name: "pod" })) });
  await mustExec("tar", ["-xpf", "layer.tar"], { cwd: folder });
  expect((await exec(process.execPath, nodeArguments(folder), { env: { IN_IMAGE: "yes" } })).stdout).toBe("42");
  expect(fs.statSync(join(folder, "node_modules/it/data/answer.txt")).mode & 0o777).toBe(0o644);
});

test("a package that needs kubewright and reads its own files is refused for both images", async () => {
  const project = await projectWith(installed("it", READS, DATA, { peerDependencies: { kubewright: "*" } }));
  const refusal = /it depends on kubewright.*index\.js.*import/s;
  await expect(bundleUnit(project, { ...project, name: "pod" })).rejects.toThrow(refusal);
  await expect(writeAppFolder(project, scratch())).rejects.toThrow(refusal);
});
