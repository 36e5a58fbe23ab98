// Holds the model to a real server's verdicts.
import { startTestCluster } from "kubewright/testing";
import { expect, onTestFinished, test } from "vitest";
import { KnownKinds } from "../../cli/validate/known-kinds.js";
import { validateFile } from "../../cli/validate/validate-file.js";
import { findApiError } from "../../runtime/core/errors.js";
import { findManifestFiles, readObjects } from "../../tooling/manifest/files.js";
import { formatObjects } from "../../tooling/manifest/parse.js";
import { checkResource, isError } from "../../runtime/schema/check-resource.js";
import { versionSchemasOf } from "../../runtime/schema/crd.js";
import { installCrds } from "../../tooling/control-plane/install-crds.js";
import { freshNamespace, unique } from "../support/cluster.js";
import { objectsOf, projects } from "../support/corpus.js";
import { chooser, damaged } from "../support/damage.js";
import { isServerBefore } from "../support/server-version.js";

const CORPUS_CASES = Number(process.env.KUBEWRIGHT_DAMAGE_CASES ?? 0);
const SEED = Number(process.env.KUBEWRIGHT_DAMAGE_SEED ?? 1);
const silent = { warn: () => undefined, progress: () => undefined };

const read = async (...paths) =>
  (await Promise.all((await findManifestFiles(paths)).map((it) => readObjects(it)))).flat();
const [KEYWORDS] = await read("test/fixtures/schema/crd.yaml");
const [EXAMPLE] = await read("test/fixtures/schema/example.yaml");

function pathOf(crd, { apiVersion }, namespace) {
  const within = crd.spec.scope === "Namespaced" ? `/namespaces/${namespace}` : "";
  return `/apis/${apiVersion}${within}/${crd.spec.names.plural}`;
}

async function dryRun(client, method, path, body) {
  try {
    return {
      stored: await client.request({ method, path, body, query: { dryRun: "All", fieldValidation: "Strict" } }),
    };
  } catch (error) {
    const refusal = findApiError(error);
    if (![400, 422].includes(refusal?.code)) throw error;
    return { refusal };
  }
}

const withoutMetadata = ({ metadata, ...rest }) => rest;
const placeless = (object) => ({ ...object, metadata: { ...object.metadata, namespace: undefined } });

/** Creates damaged examples, and lists where `validate` says otherwise than the server. */
async function compare({ client, namespace }, crds, examples, count) {
  const kinds = await KnownKinds.read([{ name: "crds", onDisk: false, read: async () => crds }], silent);
  const crdOf = ({ apiVersion, kind }) =>
    crds.find(({ spec }) => spec.names.kind === kind && apiVersion.startsWith(`${spec.group}/`));
  const usable = examples
    .filter((it) => it.apiVersion && kinds.find(it.apiVersion, it.kind).found === "version")
    .map(placeless);
  const choose = chooser(SEED);
  const tally = { accepted: 0, refused: 0, unchecked: 0, disagreements: [] };
  for (let index = 0; index < count; index++) {
    const example = usable[index % usable.length];
    const { version } = kinds.find(example.apiVersion, example.kind);
    const object = damaged(JSON.parse(JSON.stringify(example)), version.schema, choose);
    const text = formatObjects([object]);
    const { findings } = await validateFile(
      { name: "case", read: async () => text },
      { kinds, olds: () => [] },
      silent.warn,
    );
    const { stored, refusal } = await dryRun(client, "POST", pathOf(crdOf(object), object, namespace), object);
    tally[refusal ? "refused" : "accepted"]++;
    const weRefuse = findings.some(isError);
    if (!weRefuse && findings.some(({ severity }) => severity === "not-checked")) tally.unchecked++;
    else if (weRefuse !== Boolean(refusal)) tally.disagreements.push({ text, findings, server: refusal?.message });
    else if (stored && version.isStorage) {
      expect
        .soft(withoutMetadata((await checkResource(version, object)).stored), text)
        .toEqual(withoutMetadata(stored));
    }
  }
  return tally;
}

test("validate agrees with the server on damaged copies of our own examples", async () => {
  const place = await freshNamespace();
  await installCrds(place.client, [KEYWORDS]);
  const crds = [KEYWORDS, ...(await read("crds", "examples/database/crds"))];
  const samples = await read("examples/database/samples", "examples/webapp/samples");
  const tally = await compare(place, crds, [...samples, ...Array(4).fill(EXAMPLE)], 600 + CORPUS_CASES);
  expect(tally.disagreements).toEqual([]);
  expect(tally.unchecked).toBe(0);
  expect(tally.accepted).toBeGreaterThan(100);
  expect(tally.refused).toBeGreaterThan(100);
});

// It needs the corpus and takes many minutes, so it runs only when asked for.
test.runIf(CORPUS_CASES > 0)(
  "validate agrees with the server on the damaged corpus (needs KUBEWRIGHT_CORPUS and KUBEWRIGHT_DAMAGE_CASES)",
  { timeout: 3_600_000 },
  async () => {
    const all = async (part) => (await Promise.all(projects.map((project) => objectsOf(project, part)))).flat();
    const crds = (await all("crds")).filter(({ kind }) => kind === "CustomResourceDefinition");
    // No conversion webhook runs here.
    const cluster = await startTestCluster({
      crds: crds.map((crd) => ({ ...crd, spec: { ...crd.spec, conversion: undefined } })),
    });
    onTestFinished(() => cluster.stop());
    const tally = await compare(
      await freshNamespace(cluster.handle.endpoint),
      crds,
      await all("examples"),
      CORPUS_CASES,
    );
    console.log({ ...tally, disagreements: JSON.stringify(tally.disagreements, undefined, 2) });
    expect(tally.disagreements.length + tally.unchecked).toBeLessThanOrEqual(CORPUS_CASES / 1000);
  },
);

const TEXTS = [
  ..."|x|a-b|a.b|A.B|a..b|-a|a-|ab-c|xn--a.example|a.b1|é.example|a_b.com|example.com.".split("|"),
  ..."YQ==|YQ|YQ=|Y===|YWJj|YW-j|507f1f77bcf86cd799439011|#abc|abcdef|#abcd|rgb(0, 10,255)|rgb(0,010,2)|rgb(0,0,256)".split(
    "|",
  ),
  ..."10.0.0.1|10.0.0.256|010.0.0.1|10.0.1|::1|::ffff:10.0.0.1|fe80::1%eth0|1::2::3|00001::1|10.0.0.0/8|10.0.0.0/33".split(
    "|",
  ),
  ..."010.0.0.0/08|::/128|::/129|00:11:22:33:44:55|00-11-22-33-44-55|00:11-22:33:44:55|0011.2233.4455|00:11:22:33:44".split(
    "|",
  ),
  ..."2024-02-29|2023-02-29|2024-2-1|0000-01-01|2030-01-01T00:00:00Z|2030-01-01t23:59:59.5+02:00|2030-01-01T24:00:00Z".split(
    "|",
  ),
  ..."2030-01-01T00:00:00|2030-01-01 00:00:00Z|0|1h30m|-1.5s|1.s|3 days|2w|5 moons|every 2 hours|1|1M|1µs".split("|"),
  ..."a@b|a.b@example.com|a..b@c|a@b@c|Ann <a@b>|a b@c|@b| a@b |4111 1111 1111 1111|4111111111111112|2221000000000009".split(
    "|",
  ),
  ..."0321751043|0321751044|080442957X|978-0321751041|9780321751042|123-45-6789|123456789|123 45 6789".split("|"),
  ..."https://example.com/a b?c=%zz|https://exa mple.com|https://a:b|http://[::1]:80/|/path|path|*|mailto:a|http://a/%zz|//a|:a|http://u:p@h".split(
    "|",
  ),
  ...[
    "00000000-0000-4000-8000-000000000000",
    "00000000000030000000000000000000",
    "ABCDEF00-0000-5000-C000-000000000000",
  ],
  ...["abcdef00-0000-5000-b000-000000000000", "a".repeat(63), "a".repeat(64), `${"a".repeat(64)}.com`],
];

test.skipIf(isServerBefore("1.34"))("each format takes the texts that the server takes", async () => {
  const { client, namespace } = await freshNamespace();
  await installCrds(client, [KEYWORDS]);
  const [version] = versionSchemasOf(KEYWORDS);
  const formats = Object.keys(version.schema.properties.spec.properties.formats.properties);
  for (const text of TEXTS) {
    const object = { ...EXAMPLE, spec: { image: "app", formats: Object.fromEntries(formats.map((it) => [it, text])) } };
    const { refusal } = await dryRun(client, "POST", pathOf(KEYWORDS, object, namespace), object);
    const theirs = formats.filter((format) => !refusal.causes.some(({ field }) => field === `spec.formats.${format}`));
    const { problems } = await checkResource(version, object);
    const ours = formats.filter(
      (format) => !problems.some(({ path, severity }) => path[2] === format && severity !== "warning"),
    );
    expect.soft(ours, JSON.stringify(text)).toEqual(theirs);
  }
});

test.skipIf(isServerBefore("1.34"))("an update may keep a fault that it does not touch, as on the server", async () => {
  const { client, namespace } = await freshNamespace();
  const group = `${unique("ratchet")}.kubewright.dev`;
  const strict = { ...KEYWORDS, metadata: { name: `keywords.${group}` }, spec: { ...KEYWORDS.spec, group } };
  const open = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
  const versions = [{ ...strict.spec.versions[0], schema: { openAPIV3Schema: open } }];
  await installCrds(client, [{ ...strict, spec: { ...strict.spec, versions } }]);
  const faults = {
    even: 3,
    limits: {},
    weights: [1, "two"],
    ports: [{ number: 80, name: "too long" }, { number: 81 }, { number: 82 }, { number: 83 }],
  };
  const given = {
    ...EXAMPLE,
    apiVersion: `${group}/v1`,
    metadata: { name: "all" },
    spec: { ...EXAMPLE.spec, ...faults },
  };
  const path = pathOf(strict, given, namespace);
  const old = await client.request({ method: "POST", path, body: given });
  await installCrds(client, [strict]);
  await expect
    .poll(async () => (await dryRun(client, "POST", path, { ...given, metadata: { name: "b" } })).refusal)
    .toBeDefined();

  const [version] = versionSchemasOf(strict);
  const choose = chooser(SEED);
  const verdicts = new Set();
  for (let index = 0; index < 200; index++) {
    const ports = index % 2 ? old.spec.ports : old.spec.ports.toReversed();
    const { spec } = damaged({ spec: { ...old.spec, ports } }, version.schema, choose);
    const object = { ...old, spec };
    const { refusal } = await dryRun(client, "PUT", `${path}/all`, object);
    const { problems } = await checkResource(version, object, { old });
    expect(problems.some(isError), `${JSON.stringify(spec)}\n${refusal?.message}`).toBe(Boolean(refusal));
    verdicts.add(Boolean(refusal));
  }
  expect(verdicts.size).toBe(2);
});
