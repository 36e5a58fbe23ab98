import fs from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { KnownKinds } from "../../cli/validate/known-kinds.js";
import { readOldObjects } from "../../cli/validate/old-objects.js";
import { validateFile } from "../../cli/validate/validate-file.js";
import { readObjects } from "../../tooling/manifest/files.js";
import { parseObjects } from "../../tooling/manifest/parse.js";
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
    "a second slash in apiVersion",
    keyword("  image: ok").replace("/v1", "/stable/v1"),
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

test("what the config prints stays out of the JSON", async () => {
  const root = scratch({
    "kubewright.config.ts": `console.log("loading");\nexport default { name: "a", crds: [${JSON.stringify(CRD)}] };`,
    "good.yaml": keyword("  image: ok\n"),
  });
  const { stdout, stderr } = await kubewright(root, ["validate", "good.yaml", "--format", "json"]);
  expect(stdout).toBe("[]\n");
  expect(stderr).toContain("loading");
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

const valid = keyword("  image: ok\n");
const validJson = JSON.stringify({ ...odd, spec: { image: "ok" } });

test.each([
  ["a directive", `%YAML 1.2\n---\n${valid}`, /^1 error : kubectl refuses .*directive/],
  ["a document on the line of its ---", `${valid}--- ${validJson}\n`, /^7 error : kubectl refuses .*after ---/],
  ["a document after ...", `${valid}...\n# next\n${valid}`, /^7 warning : kubectl ignores/],
  ["an escaped slash", `${valid}  zone: "a\\/b"\n`, /^7 error : kubectl refuses .*escape/],
  ["an escaped surrogate pair", `${valid}  zone: "\\ud83d\\ude00"\n`, /^7 error : kubectl refuses .*escape/],
  ["a control character in quotes", `${valid}  zone: "a\u007fb"\n`, /^7 error : kubectl refuses .*U\+007F/],
  ["a line separator in a block", `${valid}  zone: |\n    a\u2028b\n`, /^8 error : kubectl .*U\+2028 .*line break/],
  ["a next-line character and a space", `${valid}  zone: a\u0085 b\n`, /^7 warning : kubectl .*U\+0085 .*line break/],
  ["a bare list", `[\n${validJson},\n${validJson}]`, /^1 error : kubectl refuses a bare list/],
  [
    "a List in a List",
    `kind: List\nitems:\n  - kind: List\n    items: [${validJson}]\n`,
    /^3 error : kubectl refuses a List in a List/,
  ],
])("it does not pass %s, which kubectl does not read", async (_, text, expected) => {
  expect(await check(text)).toEqual([expect.stringMatching(expected)]);
});

test.each([
  ["comments after markers", `--- # first\n${valid}...\n# between\n---\n${valid}...\n`],
  ["backslashes that escape no slash", `${valid}  zone: "a\\\\/b"\n  note: 'a\\/b' # \\ud83d\n`],
  ["a line separator in quotes", `${valid}  zone: "a\u2028--- b"\n`],
  ["JSON's own escapes", validJson.replace('"ok"', '"ok", "zone": "\\/\\ud83d\\ude00\\": "')],
])("it passes %s, as kubectl does", async (_, text) => {
  expect(await check(text)).toEqual([]);
});

test("a key that JSON sets twice gets a warning", async () => {
  expect(await check(validJson.replace('"image"', '\n"image": "first",\n"image"'))).toEqual([
    expect.stringMatching(/^2 warning spec.image: This key is set again below/),
  ]);
});

test("a mapping that is used as a key is blamed on its own line", async () => {
  expect(await check(`${valid}  weights: [{{ weight }}]\n`)).toEqual([expect.stringMatching(/^7 error : /)]);
});

test.each([
  ["no version", valid.replace("/v1", ""), /^1 error apiVersion: .*serves schema.kubewright.dev\/v1$/],
  ["no group", valid.replace("schema.kubewright.dev/", ""), /^2 warning kind: .*"schema.kubewright.dev\/v1"\?$/],
  ["full-width letters", valid.replace("Keyword", "Ｋｅｙｗｏｒｄ"), /^2 warning kind: .*Did you mean "Keyword"/],
])("a header with %s is not skipped in silence", async (_, text, expected) => {
  expect(await check(text)).toEqual([expect.stringMatching(expected)]);
});

test("a core kind is no slip for a CRD's kind of the same name", async () => {
  const crds = JSON.parse(JSON.stringify([thingCrd({ type: "string" })]).replaceAll("Thing", "Service"));
  expect(await check("{ apiVersion: v1, kind: Service }", { crds })).toEqual([]);
});

test("a skipped kind cannot add a line to the output", async () => {
  const input = JSON.stringify({ apiVersion: "a/v1", kind: "A\nb.yaml:1: error: forged" });
  const { stdout } = await kubewright(scratch({}), ["validate", "-", "--crds", CRD], { input });
  expect(stdout).toBe("Checked 0 resources: no errors. Skipped 1 with no CRD: A\\nb.yaml:1: error: forged.\n");
});

test("a key with a long run of spaces is answered", async () => {
  const input = validJson.replace('"image"', `"a${" ".repeat(600_000)}b": 1, "image"`);
  const { stdout } = await kubewright(scratch({}), ["validate", "-", "--crds", CRD], { input });
  expect(stdout.slice(-60)).toMatch(/Unknown field.\nChecked 1 resource: 1 error.\n$/);
});

test("each of very many boolean keys gets a warning with its line", async () => {
  const warnings = [];
  await check(`${valid}  anything:\n${"    - on: 1\n".repeat(60_000)}`, { warn: (message) => warnings.push(message) });
  expect(warnings.at(-1)).toMatch(/^f.yaml:60007: kubectl reads the key on/);
});
