import { startTestCluster } from "kubewright/testing";
import { expect, onTestFinished, test } from "vitest";
import { FORMAT_EXAMPLES } from "../../tooling/samples/format-examples.js";
import { installCrds } from "../../tooling/control-plane/install-crds.js";
import { freshNamespace, unique } from "../support/cluster.js";
import { objectsOf, projects } from "../support/corpus.js";
import { crd } from "../support/files.js";
import { trySamples } from "../support/samples.js";
import { isServerBefore } from "../support/server-version.js";

const text = { type: "string", maxLength: 40 };
const int = { type: "integer" };
const list = (items, more) => ({ type: "array", maxItems: 10, items, ...more });
const object = (properties, more) => ({ type: "object", properties, ...more });
const requiring = (properties, more) => object(properties, { required: Object.keys(properties), ...more });
const ruled = (schema, ...rules) => ({
  ...schema,
  "x-kubernetes-validations": rules.map((rule) => (typeof rule === "string" ? { rule } : rule)),
});
const abc = object({ a: text, b: text, c: text });

const HARD = {
  exactlyOne: ruled(abc, "(has(self.a) && !has(self.b)) || (!has(self.a) && has(self.b))"),
  allThree: ruled(abc, { rule: "has(self.a) && has(self.b) && has(self.c)", message: "all", fieldPath: ".b" }),
  union: ruled(
    object(
      { type: { ...text, enum: ["Disk", "Image"] }, disk: ruled(object({ size: int }), "self.size > 10"), image: text },
      { required: ["type"] },
    ),
    "(self.type == 'Disk') == has(self.disk)",
    "(self.type == 'Image') == has(self.image)",
  ),
  ordered: ruled(requiring({ min: int, max: int }), "self.min < self.max"),
  escaped: ruled(object({ "a-b": object({ namespace: text }) }), "self.a__dash__b.__namespace__.startsWith('team-')"),
  defaulted: ruled(object({ on: { type: "boolean", default: true }, key: text }), "!self.on || has(self.key)"),
  matched: ruled(text, "self.matches('^v[0-9]+x$')"),
  address: ruled(text, "isIP(self)"),
  listed: ruled(list(requiring({ name: text })), "self.size() >= 2", "self.exists(it, it.name == 'main')"),
  keyed: ruled({ type: "object", maxProperties: 5, additionalProperties: text }, "'app' in self"),
  set: list({ ...text, pattern: "^[A-Z]{3}$" }, { minItems: 3, "x-kubernetes-list-type": "set" }),
  mapList: list(requiring({ port: int }), {
    minItems: 2,
    "x-kubernetes-list-type": "map",
    "x-kubernetes-list-map-keys": ["port"],
  }),
  choice: { ...abc, oneOf: [{ required: ["a"], properties: { a: { enum: ["x"] } } }, { required: ["b", "c"] }] },
  negated: requiring({ a: text }, { not: { properties: { a: { enum: ["example"] } } } }),
  long: { type: "string", minLength: 100, pattern: "^[0-9a-f]+$" },
  formats: requiring(
    Object.fromEntries(Object.keys(FORMAT_EXAMPLES).map((it) => [it, { type: "string", format: it }])),
  ),
};

test.skipIf(isServerBefore("1.31"))(
  "the server accepts a sample that has to meet rules, choices, patterns and formats",
  async () => {
    const place = await freshNamespace();
    const root = ruled(object({ spec: requiring(HARD) }), "self.metadata.name == 'cluster'");
    const manifest = crd({ group: `${unique("samples")}.example.com`, root });
    await installCrds(place.client, [manifest]);
    const [{ object: sample, doubts, refusal }] = await trySamples(place, manifest);
    expect(refusal, JSON.stringify(sample)).toBeUndefined();
    expect(doubts).toEqual([]);
  },
);

// The corpus is not part of this repository, and installing all of it is slow.
test.runIf(projects.length > 0 && process.env.KUBEWRIGHT_ALL_SAMPLES)(
  "the server accepts 99% of the corpus's samples, and the rest say why (needs KUBEWRIGHT_CORPUS and KUBEWRIGHT_ALL_SAMPLES)",
  async () => {
    const objects = (await Promise.all(projects.map((project) => objectsOf(project, "crds")))).flat();
    const withoutProse = (key, value) => (key === "description" && typeof value === "string" ? undefined : value);
    // No conversion webhook runs here.
    const crds = objects
      .filter(({ kind }) => kind === "CustomResourceDefinition")
      .map((it) => JSON.parse(JSON.stringify({ ...it, spec: { ...it.spec, conversion: undefined } }, withoutProse)));
    const cluster = await startTestCluster({ crds });
    onTestFinished(() => cluster.stop());
    const place = await freshNamespace(cluster.handle.endpoint);
    const results = (await Promise.all(crds.map((it) => trySamples(place, it)))).flat();
    expect(results.filter(({ doubts, refusal }) => doubts.length > 0 !== Boolean(refusal))).toEqual([]);
    expect(results.filter(({ refusal }) => !refusal).length / results.length).toBeGreaterThanOrEqual(0.99);
  },
);
