import fs from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { KnownKinds } from "../../generator/validate/known-kinds.js";
import { readOldObjects } from "../../generator/validate/old-objects.js";
import { validateFile } from "../../generator/validate/validate-file.js";
import { readObjects } from "../../runtime/manifest/files.js";
import { parseObjects } from "../../runtime/manifest/parse.js";
import { crd, kubewright, scratch } from "../support/files.js";

const CRD = resolve("test/fixtures/schema/crd.yaml");
const silent = { warn: () => undefined, progress: () => undefined };
const sourceOf = (objects) => ({ name: "given", onDisk: false, read: async () => objects });
const keyword = (spec, name = "a") =>
  `apiVersion: schema.kubewright.dev/v1\nkind: Keyword\nmetadata:\n  name: ${name}\nspec:\n${spec}`;

/** Each finding as `line severity path: message`. */
async function check(text, { crds, old = "", warn = silent.warn } = {}) {
  const kinds = await KnownKinds.read([sourceOf(crds ?? (await readObjects(CRD)))], silent);
  const olds = await readOldObjects([sourceOf(parseObjects(old, "old"))]);
  const { findings } = await validateFile({ name: "f.yaml", read: async () => text }, { kinds, olds }, warn);
  return findings.map(({ line, severity, path, message }) => `${line} ${severity} ${path}: ${message}`);
}

test("it reports every problem, each on its own line of the file", async () => {
  const spec =
    '  replcias: 2\n  mode: fast\n  even: "4"\n  ports:\n    - number: 80\n    - name: web\n    - number: 80\n';
  expect(await check(`# first\n---\n${keyword("  image: ok\n")}---\n${keyword(spec, "B")}`)).toEqual([
    "10 not-checked : CEL rules run only once the other errors are fixed.",
    expect.stringMatching(/^13 error metadata.name: Invalid value: "B": must be up to 253 lower-case/),
    "14 error spec.image: Required value",
    '15 error spec.replcias: Unknown field. Did you mean "replicas"?',
    '16 error spec.mode: Unsupported value: "fast": supported values: "Fast", "Safe". Did you mean "Fast"?',
    '17 error spec.even: Invalid value: "4": must be of type integer. Remove the quotes.',
    "20 error spec.ports[1].number: Required value",
    '21 error spec.ports[2]: Duplicate value: number: 80, protocol: "TCP": the same as item 0',
  ]);
});

const odd = {
  apiVersion: "schema.kubewright.dev/v1",
  kind: "Keyword",
  metadata: { name: "a" },
  spec: { image: "ok", even: 3 },
};
const pretty = (value) => JSON.stringify(value, undefined, "\t");

test.each([
  ["JSON with tabs", pretty(odd), 9],
  ["JSON values in a row", `${pretty({ apiVersion: "v1", kind: "Pod" })}\n${pretty(odd)}`, 13],
  ["a List", pretty({ kind: "List", items: [{ apiVersion: "v1", kind: "Pod" }, odd] }), 16],
  ["Windows line ends", keyword("  image: ok\n  even: 3\n").replaceAll("\n", "\r\n"), 7],
  ["a merged anchor", keyword("  anything: &base\n    image: ok\n    even: 3\n  <<: *base\n"), 8],
])("it finds the line in %s", async (_, text, line) => {
  expect(await check(text)).toEqual([`${line} error spec.even: Invalid value: 3: should be a multiple of 2`]);
});

test.each([
  [
    "a version that is not served",
    keyword("  image: ok").replace("/v1", "/v2"),
    /^1 error apiVersion: .*serves schema.kubewright.dev\/v1$/,
  ],
  [
    "a slip in the kind",
    keyword("  image: ok").replace("Keyword", "keyword"),
    /^2 warning kind: Skipped.*Did you mean "Keyword"/,
  ],
  [
    "a slip in the group",
    keyword("  image: ok").replace("schema.", "shema."),
    /^2 warning kind: Skipped.*Did you mean "schema/,
  ],
  [
    "a slip in apiVersion",
    keyword("  image: ok").replace("apiVersion", "apiversion"),
    /^1 error apiversion: .*Did you mean "apiVersion"/,
  ],
  ["a document that is only text", "just words", /^1 error : "just words" is not an object/],
  ["a repeated key", keyword("  image: ok\n  image: fine\n"), /^6 warning spec.image: This key is set again below/],
  ["infinity", keyword("  image: ok\n  step: .inf\n"), /^7 error spec.step: .*JSON has no such number/],
  [
    "an integer that we would round",
    keyword("  image: ok\n  weights: [9223372036854775807]\n"),
    /^7 not-checked spec.weights\[0\]/,
  ],
  ["broken YAML", keyword("  image: [ok\n  even: 2\n"), /^\d error : not valid YAML/],
  [
    "too much nesting",
    keyword(`  image: ok\n  anything: ${"[".repeat(300)}${"]".repeat(300)}`),
    /^7 error : nested deeper than/,
  ],
  ["a Markdown fence", `\`\`\`yaml\n${keyword("  image: ok\n")}\`\`\`\n`, /^1 error : .*Markdown fence/],
  ["a closing fence", `${keyword("  image: ok\n")}\`\`\`\n`, /^7 error : .*Markdown fence/],
  ["a // comment", keyword("  image: ok\n  // the size\n  even: 2\n"), /^7 error : .*no \/\/ comments/],
  ["a no-break space", keyword("  image: ok\n  even:\u00a02\n  zone: a\n"), /^7 error : .*no-break space/],
])("it explains %s", async (_, text, expected) => {
  expect(await check(text)).toEqual([expect.stringMatching(expected)]);
});

test.each([
  [keyword("\u00a0\u00a0image: ok\n"), /^f.yaml:6: .*no-break space/],
  [keyword("  image: ok\n  zone: north // or south\n"), /^f.yaml:7: .*no \/\/ comments/],
  ['{\n  "kind": "A", // why\n  "apiVersion": "v1"\n}', /^f.yaml:2: .*no \/\/ comments/],
])("pasted text that still parses gets a warning: %j", async (text, expected) => {
  const warnings = [];
  await check(text, { warn: (message) => warnings.push(message) });
  expect(warnings).toEqual([expect.stringMatching(expected)]);
});

test("text in quotes and blocks may hold no-break spaces and slashes", async () => {
  const warnings = [];
  const text = keyword('  image: ok\n  zone: "\u00a0a // b"\n  note: |\n    // code\n    \u00a0more\n');
  expect(await check(text, { warn: (message) => warnings.push(message) })).toEqual([]);
  expect(warnings).toEqual([]);
});

test("rules with oldSelf run only with an old object of that name, namespace and version", async () => {
  const moved = keyword("  image: ok\n  zone: south\n");
  const old = keyword("  image: ok\n  zone: north\n");
  const inNamespace = (text, namespace) => text.replace("  name: a", `  name: a\n  namespace: ${namespace}`);
  expect(await check(moved)).toEqual([]);
  expect(await check(moved, { old })).toEqual([expect.stringMatching(/^7 error spec.zone: .*is immutable/)]);
  expect(await check(moved, { old: inNamespace(old, "one") })).toEqual([expect.stringMatching(/is immutable/)]);
  expect(await check(inNamespace(moved, "two"), { old: inNamespace(old, "one") })).toEqual([]);
  expect(await check(moved, { old: old.replace("/v1", "/v0") })).toEqual([
    expect.stringMatching(/not-checked.*another version/),
  ]);
});

const thing = (size) => `{ apiVersion: example.com/v1, kind: Thing, metadata: { name: a }, spec: { size: ${size} } }`;
const thingCrd = (size) => crd({ spec: { type: "object", properties: { size } } });

test("a pattern that would hang a backtracking engine is answered", async () => {
  const crds = [thingCrd({ type: "string", pattern: "^(a+)+$" })];
  expect(await check(thing(`${"a".repeat(50_000)}b`), { crds })).toEqual([expect.stringMatching(/should match/)]);
});

test("a pattern that cannot be read is neither passed nor failed, even under not", async () => {
  for (const size of [{ pattern: "(?=a)" }, { not: { pattern: "(?=a)" } }]) {
    expect(await check(thing("a"), { crds: [thingCrd({ type: "string", ...size })] })).toEqual([
      expect.stringMatching(/^1 not-checked spec.size/),
    ]);
  }
});

test("a keyword of the wrong type in the CRD is named", async () => {
  await expect(check(thing(1), { crds: [thingCrd({ type: "integer", minimum: "3" })] })).rejects.toThrow(
    'given (things.example.com): spec.versions[0].schema.openAPIV3Schema.properties.spec.properties.size.minimum is "3". It must be a number',
  );
});

test("the command reads folders and standard input with the project's CRDs, and goes on after a broken file", async () => {
  const root = scratch({
    "kubewright.config.ts": `export default { name: "a", crds: [${JSON.stringify(CRD)}] };`,
    "in/a.yaml": "a: [",
    "in/deep/b.yml": keyword("  image: ok\n  even: 3\n"),
    "in/kustomization.yaml": "resources: []",
  });
  const input = "{ apiVersion: v1, kind: ConfigMap }";
  const text = await kubewright(root, ["validate", "in", "-"], { input });
  expect(text.stdout.split("\n")).toEqual([
    expect.stringMatching(/^in\/a.yaml:1: error: not valid YAML/),
    "in/deep/b.yml:7: error: spec.even: Invalid value: 3: should be a multiple of 2",
    "Checked 1 resource: 2 errors. Skipped 1 with no CRD: ConfigMap.",
    "",
  ]);
  expect(text.code).toBe(1);
  const json = await kubewright(root, ["validate", "in/deep", "--format", "json"]);
  expect(JSON.parse(json.stdout)).toEqual([
    {
      file: "in/deep/b.yml",
      line: 7,
      path: "spec.even",
      message: expect.stringMatching(/multiple of 2/),
      severity: "error",
    },
  ]);
});

test("the command passes a valid file, and refuses an empty or oversized one", async () => {
  const root = scratch({ "good.yaml": keyword("  image: ok\n"), "empty.yaml": "# nothing\n", "large.yaml": "" });
  fs.truncateSync(join(root, "large.yaml"), 65 * 2 ** 20);
  const run = (file) => kubewright(root, ["validate", file, "--crds", CRD]);
  expect(await run("good.yaml")).toMatchObject({ code: 0, stdout: "Checked 1 resource: no errors.\n" });
  expect(await run("empty.yaml")).toMatchObject({ code: 1, stderr: "error: There is no resource in empty.yaml.\n" });
  expect(await run("large.yaml")).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/larger than the limit of 64 MiB/),
  });
});
