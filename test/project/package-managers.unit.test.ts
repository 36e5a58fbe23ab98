import fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { crd, kubewright, scratch } from "../support/files.js";

async function firstRun(files, ...flags) {
  const root = scratch({ "defs/thing.json": JSON.stringify(crd()), ...files });
  const result = await kubewright(root, ["generate", "defs", ...flags], { env: { npm_config_user_agent: "" } });
  expect(result.code, result.stderr).toBe(0);
  return { ...result, root, read: (path) => fs.readFileSync(join(root, path), "utf8") };
}

test.each([
  ["package-lock.json", "", "npm install", "npm ci"],
  ["pnpm-lock.yaml", "", "pnpm install", "pnpm install --prod --frozen-lockfile"],
  ["yarn.lock", "# yarn lockfile v1", "yarn install", "yarn install --production --frozen-lockfile"],
  ["yarn.lock", "__metadata:\n  version: 8", "yarn install", "yarn install --immutable"],
])("with %s %j, the advice, the README and the Dockerfile follow it", async (lockFile, text, install, inImage) => {
  const { stdout, read } = await firstRun({ [lockFile]: text });
  expect(stdout).toContain(`\n  ${install}\n`);
  expect(read("README.md")).toContain(`\n${install}\n`);
  expect(read("Dockerfile")).toContain(inImage);
});

test("the packageManager field goes before a lock file, and gives the Dockerfile its version", async () => {
  const manifest = { name: "mine", packageManager: "pnpm@10.34.9+sha512.00ff" };
  const { read, stderr } = await firstRun({ "package.json": JSON.stringify(manifest), "package-lock.json": "" });
  expect(read("Dockerfile")).toContain("--package=pnpm@10.34.9 pnpm install");
  expect(JSON.parse(read("package.json"))).toMatchObject({ ...manifest, type: "module" });
  expect(stderr).toBe("");
});

test("the user's own settings and package.json are left alone, with advice for their package manager", async () => {
  const mine = { ".yarnrc.yml": "enableTelemetry: false\n", "package.json": '{"scripts":{"start":"node ."}}' };
  const { read, stderr } = await firstRun({ ...mine, "yarn.lock": "__metadata:" });
  expect(Object.keys(mine).map(read)).toEqual(Object.values(mine));
  expect(stderr).toContain("yarn config set nodeLinker node-modules");
  expect(stderr).toContain("yarn add --dev");
});

test("a member of a workspace stays one", async () => {
  const workspace = { "pnpm-lock.yaml": "", "pnpm-workspace.yaml": "packages: [shop]", "shop/package.json": "{}" };
  const { root, stderr } = await firstRun(workspace, "--out", "shop");
  expect(fs.existsSync(join(root, "shop/pnpm-workspace.yaml"))).toBe(false);
  expect(stderr).toContain("pnpm approve-builds");
});

test("a lock file above the project that belongs to no workspace is not followed", async () => {
  expect((await firstRun({ "yarn.lock": "" }, "--out", "shop")).read("shop/Dockerfile")).toContain("npm ci");
});
