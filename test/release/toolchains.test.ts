// The real pnpm and Yarn take the packed package from the first install to the Dockerfile's image.
// To keep this short they install only esbuild, which has a build script. The rest resolves from the checkout.
import fs from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { exec, mustExec, writeFiles } from "../support/files.js";

const folder = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "kubewright-toolchains-")));
const tarball = join(folder, "kubewright.tgz");
const env = {
  npm_config_prefer_offline: "true",
  // Yarn 1 would take a tarball of this name from an earlier run.
  YARN_CACHE_FOLDER: join(folder, "cache"),
  CI: "",
  KUBERNETES_SERVICE_HOST: "",
  NO_COLOR: "1",
};

function editJson(path, edit) {
  fs.writeFileSync(path, JSON.stringify(edit(JSON.parse(fs.readFileSync(path, "utf8")))));
}

beforeAll(async () => {
  const [packed] = JSON.parse(
    await mustExec("npm", ["pack", "--json", "--ignore-scripts", "--pack-destination", folder]),
  );
  await mustExec("tar", ["-xf", packed.filename], { cwd: folder });
  editJson(join(folder, "package/package.json"), (it) => ({
    ...it,
    dependencies: { esbuild: it.dependencies.esbuild },
  }));
  await mustExec("tar", ["-czf", tarball, "package"], { cwd: folder });
  fs.symlinkSync(resolve("node_modules"), join(folder, "node_modules"));
});
afterAll(() => fs.rmSync(folder, { recursive: true, force: true }));

test.concurrent.each([
  ["pnpm@12", "pnpm", ["--allow-build=esbuild"], {}],
  ["yarn@1", "yarn", [], {}],
  ["@yarnpkg/cli-dist@4", "yarn", [], { YARN_NODE_LINKER: "node-modules" }],
])("%s installs what generate --out writes, and so does its Dockerfile", async (tool, program, flags, atFirst) => {
  const home = fs.mkdtempSync(join(folder, "home-"));
  const [project, context] = [join(home, "shop"), fs.mkdtempSync(join(folder, "context-"))];
  const run = (cwd, args, more) =>
    mustExec("npx", ["--yes", `--package=${tool}`, program, ...args], { cwd, env: { ...env, ...more } });
  writeFiles(home, { "package.json": "{}", "shop/kubewright.tgz": fs.readFileSync(tarball) });
  await run(home, ["add", ...flags, "kubewright@file:./shop/kubewright.tgz"], atFirst);
  const advice = await run(home, ["kubewright", "generate", resolve("crds"), "--out", "shop"], atFirst);
  editJson(join(project, "package.json"), ({ devDependencies: _tools, ...manifest }) => {
    expect(manifest.dependencies).toEqual({ kubewright: "file:kubewright.tgz" });
    return manifest;
  });
  expect(advice).toContain(`\n  ${program} install\n`);
  await run(project, ["install"]);

  const ignored = fs.readFileSync(join(project, ".dockerignore"), "utf8").trim().split("\n");
  fs.cpSync(project, context, { recursive: true, filter: (path) => !ignored.some((it) => path === join(project, it)) });
  const bundle = join(home, "bundle");
  for (const [, command] of fs.readFileSync(join(context, "Dockerfile"), "utf8").matchAll(/^RUN (.*)$/gm)) {
    await mustExec("sh", ["-c", command.replace("/tmp/bundle", bundle)], { cwd: context, env });
  }
  const started = await exec(process.execPath, [join(bundle, "operator.mjs"), "--only", "none"], { env });
  expect(started.stderr).toContain("The image has: tenant, webapp");
});
