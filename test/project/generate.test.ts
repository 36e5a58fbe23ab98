import fs from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { generate } from "../../generator/project/generate.js";
import { sharedCluster } from "../../tooling/control-plane/cluster.js";
import { generateCrds, quiet } from "../support/compile.js";
import { crd, kubewright, readTree, scratch, writeFiles } from "../support/files.js";

const GENERATED = "src/generated/example.com/v1";
const run = (root, options) => generate({ root, inputs: [], reporter: quiet, ...options });

async function project(...kinds) {
  const root = scratch(Object.fromEntries(kinds.map((kind) => [`crds/${kind}.json`, JSON.stringify(crd({ kind }))])));
  await run(root, { inputs: [join(root, "crds")] });
  return root;
}

test("the output does not depend on the order or repetition of the input", async () => {
  const crds = [crd({ kind: "B" }), crd({ kind: "A" }), crd({ kind: "ASpec" })];
  const [first, second] = [
    await generateCrds(crds, { typesOnly: true }),
    await generateCrds([...crds.toReversed(), ...crds], { typesOnly: true }),
  ];
  expect(readTree(second)).toEqual(readTree(first));
  expect(Object.keys(readTree(first))).toEqual(
    ["a.ts", "aspec.ts", "b.ts", "index.ts"].map((file) => `${GENERATED}/${file}`),
  );
});

test("each served version gets a class, and the stub uses the storage version", async () => {
  const many = crd();
  const [v1] = many.spec.versions;
  many.spec.versions = [
    { ...v1, name: "v0", served: false, storage: false },
    v1,
    { ...v1, name: "v2", storage: false },
  ];
  const tree = readTree(await generateCrds([many]));
  expect(Object.keys(tree).filter((path) => path.endsWith("index.ts"))).toEqual([
    `${GENERATED}/index.ts`,
    "src/generated/example.com/v2/index.ts",
  ]);
  expect(tree["src/controllers/thing.ts"]).toContain("example.com/v1/index.js");
});

test("one kind in two groups gets two stubs with the group in their names", async () => {
  const tree = readTree(await generateCrds([crd(), crd({ group: "other.io" })]));
  expect(tree["src/controllers/thing-example-com.ts"]).toContain('name: "thing-example-com"');
  expect(tree["src/controllers/thing-other-io.ts"]).toContain("other.io/v1/index.js");
});

test("regeneration leaves the user's files alone, and removes only its own stale ones", async () => {
  const root = await project("Old", "Thing");
  const mine = { "src/controllers/thing.test.ts": "mine", "package.json": "{}", [`${GENERATED}/notes.ts`]: "mine" };
  writeFiles(root, { ...mine, "crds/new.json": JSON.stringify(crd({ kind: "New" })) });
  fs.renameSync(join(root, "src/controllers/thing.ts"), join(root, "src/controllers/renamed.ts"));
  fs.rmSync(join(root, "crds/Old.json"));
  fs.rmSync(join(root, "Dockerfile"));

  expect(await run(root)).toMatchObject({
    removed: [`${GENERATED}/old.ts`],
    created: ["src/controllers/new.ts", "src/controllers/new.test.ts", "samples/new.yaml"],
  });
  expect(readTree(root)).toMatchObject({ ...mine, "src/controllers/old.ts": expect.any(String) });
});

test("a user's file where a generated one belongs is not overwritten", async () => {
  const root = await project("Thing");
  writeFiles(root, { [`${GENERATED}/thing.ts`]: "mine" });
  await expect(run(root)).rejects.toThrow(/thing.ts was not written by this command/);
  expect(readTree(root)[`${GENERATED}/thing.ts`]).toBe("mine");
});

test("a failure at any single move leaves everything as it was", async () => {
  const root = await project("Old", "Thing");
  fs.rmSync(join(root, "crds/Old.json"));
  writeFiles(root, { "crds/new.json": JSON.stringify(crd({ kind: "New", group: "new.io" })) });
  const before = fs.readdirSync(root, { recursive: true }).sort();
  const contents = readTree(root);
  const rename = fs.renameSync;
  let countdown;
  const spy = vi.spyOn(fs, "renameSync").mockImplementation((...args) => {
    countdown--;
    if (countdown === 0) throw new Error("disk full");
    rename(...args);
  });
  onTestFinished(() => spy.mockRestore());
  for (let failing = 1; failing <= 8; failing++) {
    countdown = failing;
    await expect(run(root)).rejects.toThrow("disk full. Nothing was changed.");
    expect([fs.readdirSync(root, { recursive: true }).sort(), readTree(root)]).toEqual([before, contents]);
  }
  countdown = 9;
  expect((await run(root)).removed).toHaveLength(1);
});

test("CRDs that are only read get types and no stub", async () => {
  const root = await project("Thing");
  writeFiles(root, {
    "vendor/x.json": JSON.stringify(crd({ kind: "Theirs" })),
    "kubewright.config.ts": 'export default { name: "a", crds: ["crds"], readCrds: ["vendor"] }',
  });
  expect(await run(root)).toMatchObject({ written: [`${GENERATED}/theirs.ts`, `${GENERATED}/index.ts`], created: [] });
});

test("a mistake in the config is named", async () => {
  const root = await project("Thing");
  writeFiles(root, { "kubewright.config.ts": 'export default { name: "a", image: { tags: "x" } }' });
  await expect(run(root)).rejects.toThrow("image.tags is not a setting. The settings here: repository, tag");
  writeFiles(root, { "kubewright.config.ts": 'export default { name: "a", namespaces: "x" }' });
  await expect(run(root)).rejects.toThrow('namespaces is "x". It must be a list of namespace names.');
});

test("--check exits with 1 and lists what is stale, but takes CRLF as equal", async () => {
  const root = await project("Old", "Thing");
  writeFiles(root, { [`${GENERATED}/thing.ts`]: readTree(root)[`${GENERATED}/thing.ts`].replaceAll("\n", "\r\n") });
  expect((await kubewright(root, ["generate", "--check"])).code).toBe(0);
  fs.rmSync(join(root, "crds/Old.json"));
  const before = readTree(root);
  const { code, stdout } = await kubewright(root, ["generate", "--check"]);
  expect([code, stdout.split("\n").slice(1, -1)]).toEqual([
    1,
    [`  out of date: ${GENERATED}/index.ts`, `  left over:   ${GENERATED}/old.ts`],
  ]);
  expect(readTree(root)).toEqual(before);
});

test.each([
  ["standard input", () => [["-"], { input: fs.readFileSync("crds/webapp.yaml") }]],
  [
    "a cluster",
    () => [["--from-cluster", "webapps.example.kubewright.dev", "--kubeconfig", sharedCluster().kubeconfig]],
  ],
])("CRDs from %s are saved, so that a bare generate finds them again", async (_, source) => {
  const root = scratch();
  const [args, options] = source();
  expect(await kubewright(root, ["generate", ...args], options)).toMatchObject({ code: 0, stderr: "" });
  expect(readTree(root)["crds/webapps.example.kubewright.dev.yaml"]).not.toMatch(
    /resourceVersion|managedFields|storedVersions/,
  );
  expect(await run(root, { check: true })).toMatchObject({ crdCount: 1, written: [], removed: [] });
});

test("the committed generated code is current", async () => {
  for (const example of fs.readdirSync("examples")) {
    expect(await run(`examples/${example}`, { check: true })).toMatchObject({ written: [], removed: [] });
  }
  expect(await run("test/fixtures/kinds", { inputs: ["test/fixtures/kinds/crds.yaml"], check: true })).toMatchObject({
    written: [],
    removed: [],
  });
});

test("a piped CRD is added to the project's, and replaces its own saved copy", async () => {
  const root = await project("Old");
  for (const type of ["string", "boolean"]) {
    expect(await kubewright(root, ["generate", "-"], { input: JSON.stringify(crd({ spec: { type } })) })).toMatchObject(
      { code: 0, stderr: "" },
    );
  }
  expect(readTree(root)[`${GENERATED}/thing.ts`]).toContain("ThingSpec = boolean");
  expect(await run(root, { check: true })).toMatchObject({ crdCount: 2, written: [], removed: [] });
});
