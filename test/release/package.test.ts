import fs from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { mustExec } from "../support/files.js";

// Outside the checkout, so that nothing resolves from its node_modules.
const folder = fs.mkdtempSync(join(tmpdir(), "kubewright-package-"));
let tarball, packed;

beforeAll(async () => {
  [packed] = JSON.parse(await mustExec("npm", ["pack", "--json", "--ignore-scripts", "--pack-destination", folder]));
  tarball = join(folder, packed.filename);
});
afterAll(() => fs.rmSync(folder, { recursive: true, force: true }));

test("the package holds only what is needed, and passes publint and attw", async () => {
  expect([...new Set(packed.files.map(({ path }) => path.split("/")[0]))].sort()).toEqual([
    "CHANGELOG.md",
    "LICENSE",
    "README.md",
    "dist",
    "docs",
    "package.json",
    "templates",
  ]);
  expect(
    Object.keys(JSON.parse(fs.readFileSync("package.json", "utf8")).scripts).filter((name) => name.endsWith("install")),
  ).toEqual([]);
  await mustExec("node_modules/.bin/publint", ["--strict", tarball]);
  await mustExec("node_modules/.bin/attw", ["--profile", "esm-only", tarball]);
});

test(
  "in an empty folder, generate, npm install and npm test pass, and it compiles with TypeScript 5.9, 6 and 7",
  { timeout: 400_000 },
  async () => {
    const cwd = join(folder, "shop");
    fs.mkdirSync(cwd);
    const env = { npm_config_prefer_offline: "true", npm_config_audit: "false", NO_COLOR: "1" };
    const run = (program, ...args) => mustExec(program, args, { cwd, env });
    await run("npm", "install", tarball);
    await run("npx", "kubewright", "generate", resolve("crds"));
    await run("npm", "install");
    expect(await run("npm", "test")).toMatch(/Tests +8 passed/);
    await run("npm", "run", "check");

    await run("node_modules/.bin/kubewright", "generate", resolve("crds"), resolve("test/fixtures/awkward"));
    for (const version of ["5.9", "6", "7"]) {
      await run("npm", "install", "--save-dev", `typescript@${version}`);
      expect(await run("node_modules/.bin/tsc", "--version")).toContain(`Version ${version}.`);
      await run("node_modules/.bin/tsc");
    }
  },
);
