import fs from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { gitSources } from "../../generator/crd/git-source.js";
import { manifestsOf } from "../../cli/deploy/manifests/manifests.js";
import { readSides } from "../../generator/project/diff-sides.js";
import { generateCrds, quiet } from "../support/compile.js";
import { crd, kubewright, mustExec, scratch, writeFiles } from "../support/files.js";

const withField = (name) => crd({ spec: { type: "object", properties: { [name]: { type: "integer" } } } });
const OLD = JSON.stringify(withField("replicas"));
const NEW = JSON.stringify(withField("instances"));

test("needs no project, and exits with 1 only on a breaking change", async () => {
  const root = scratch({ "old.json": OLD, "new/thing.yaml": NEW });
  const broken = await kubewright(root, ["diff", "-", "new", "--format", "json"], { input: OLD });
  expect(broken.code).toBe(1);
  expect(JSON.parse(broken.stdout)).toContainEqual({
    severity: "error",
    crd: "things.example.com",
    version: "v1",
    field: "spec.replicas",
    message: "The field was removed.",
    harms: ["stored objects", "writers", "readers"],
    fix: expect.stringContaining("Keep the field"),
  });
  const empty = JSON.stringify(crd({ spec: { type: "object" } }));
  expect(await kubewright(root, ["diff", "-", "old.json"], { input: empty })).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^warning: things.example.com v1 spec.replicas: [^]*0 breaking changes, 1 warning/),
  });
});

test("a side with no CRD is an error", async () => {
  const root = scratch({ "old.json": OLD, "none/a.yaml": "kind: Thing" });
  const [some, none] = [join(root, "old.json"), join(root, "none")];
  await expect(readSides(none, some, quiet)).rejects.toThrow(`No CustomResourceDefinition in ${none}`);
  await expect(readSides(some, none, quiet)).rejects.toThrow(`No CustomResourceDefinition in ${none}`);
  await expect(readSides("-", "-", quiet)).rejects.toThrow("Only one side");
});

async function commitAll(cwd) {
  const env = { GIT_CONFIG_GLOBAL: "/dev/null", GIT_DIR: undefined, GIT_INDEX_FILE: undefined };
  const git = (...args) => mustExec("git", ["-c", "user.name=a", "-c", "user.email=a@a", ...args], { cwd, env });
  await git("init");
  await git("add", ".");
  await git("commit", "-m", "First");
}

describe("git:REF", () => {
  let root;
  const namesAt = async (ref, path) => (await gitSources(ref, [join(root, path)], quiet))?.map(({ name }) => name);

  beforeAll(async () => {
    root = scratch({
      "app/kubewright.config.ts": 'console.log("loading"); export default { name: "shop", crds: ["crds"] }',
      "app/crds/thing.yaml": OLD,
      "app/crds/README.md": "a: b: c",
      "app/crds/.hidden/a.yaml": "a: b: c",
      "é [a]*/a.yaml": OLD,
      "deep.json": "[".repeat(300) + "]".repeat(300),
      "large.yaml": "",
      "none.yaml": "kind: Thing",
    });
    fs.truncateSync(join(root, "large.yaml"), 64 * 2 ** 20 + 1);
    fs.mkdirSync(join(root, "links"));
    fs.symlinkSync("../app/crds", join(root, "links/folder"));
    fs.symlinkSync(".", join(root, "links/loop"));
    await commitAll(root);
    writeFiles(root, { "app/crds/thing.yaml": NEW, "later/thing.yaml": NEW });
  });

  test("reads the project's paths at the ref, even in a hook", async () => {
    const env = { GIT_DIR: join(root, ".git") };
    const { code, stdout } = await kubewright(join(root, "app"), ["diff", "git:HEAD", "--format", "json"], { env });
    expect(JSON.parse(stdout).map(({ field }) => field)).toEqual(["spec.instances", "spec.replicas"]);
    expect(code).toBe(1);
  });

  test("finds the files that a folder on disk would give", async () => {
    expect(await namesAt("HEAD", "é [a]*")).toEqual(["git:HEAD:é [a]*/a.yaml"]);
    expect(await namesAt("HEAD", "links")).toEqual(["git:HEAD:app/crds/thing.yaml"]);
    expect(await namesAt("HEAD", ".")).toContain("git:HEAD:app/crds/thing.yaml");
  });

  test("a path that the ref lacks holds new CRDs", async () => {
    const { old, next } = await readSides("git:HEAD", join(root, "later"), quiet);
    expect(old.size).toBe(0);
    expect(next.size).toBe(1);
  });

  test.each([
    ["--output=x", "app", "names no commit"],
    ["", "app", "names no commit"],
    ["HEAD; true", "app", 'git has no commit "HEAD; true"'],
    ["HEAD", "deep.json", "git:HEAD:deep.json: nested deeper than the limit"],
    ["HEAD", "large.yaml", "git:HEAD:large.yaml: larger than the limit"],
  ])("refuses git:%s for %s", async (ref, path, message) => {
    const read = async () => (await gitSources(ref, [join(root, path)], quiet))[0].read();
    await expect(read()).rejects.toThrow(message);
  });

  test("a path that had no CRD at the ref is an error", async () => {
    writeFiles(root, { "none.yaml": NEW });
    await expect(readSides("git:HEAD", join(root, "none.yaml"), quiet)).rejects.toThrow(/No Custom.* at git:HEAD/);
  });
});

test("deleting a conversion that is still needed is a breaking change", async () => {
  const renamed = withField("instances");
  renamed.spec.versions.push({ ...withField("replicas").spec.versions[0], name: "v1beta1", storage: false });
  const root = scratch({
    "kubewright.config.ts": 'export default { name: "shop", crds: ["crds"] }',
    "crds/thing.json": JSON.stringify(renamed),
    "src/webhooks/thing.ts":
      'import { Thing } from "../generated/example.com/v1/index.js"; defineConversion(Thing, {});',
  });
  await commitAll(root);
  expect(await kubewright(root, ["diff", "git:HEAD"])).toMatchObject({ code: 0 });
  fs.rmSync(join(root, "src/webhooks/thing.ts"));
  expect(await kubewright(root, ["diff", "git:HEAD"])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("spec.replicas"),
  });
});

test("generate warns of versions that lose data, and manifests refuses them in the project's own CRDs", async () => {
  const renamed = withField("instances");
  renamed.spec.versions.push({ ...withField("replicas").spec.versions[0], name: "v1beta1", storage: false });
  const warnings = [];
  const reporter = { ...quiet, warn: (message) => warnings.push(message) };
  const loss = expect.stringContaining("spec.replicas is in v1beta1 but not in v1");

  await generateCrds([renamed], { reporter, typesOnly: true });
  expect(warnings.splice(0)).toEqual([loss]);
  const root = scratch({ "thing.json": JSON.stringify(renamed) });
  const project = (paths) => ({
    root,
    config: { name: "shop", ...paths },
    controllers: [],
    webhooks: [],
    allWebhooks: [],
  });
  await expect(manifestsOf(project({ crds: ["thing.json"] }), {}, reporter)).rejects.toMatchObject({ message: loss });
  await manifestsOf(project({ readCrds: ["thing.json"] }), {}, reporter);
  expect(warnings).toEqual([]);
});
