import { beforeAll, describe, expect, test } from "vitest";
import { compile, generateCrds } from "../support/compile.js";
import { ifNoCorpus, objectsOf, projects } from "../support/corpus.js";
import { departureOf, embeddedIn, usageOf } from "../support/embedded.js";
import { crd, writeFiles } from "../support/files.js";

const fileOf = ({ apiVersion, kind, path }) => `${[apiVersion.replace("/", "-"), kind, ...path].join("-")}.ts`;
const usagesOf = (places) =>
  Object.fromEntries(places.map((place) => [fileOf(place), usageOf(place, departureOf(place)?.added)]));

function countBy(places, nameOf) {
  const counts = {};
  for (const name of places.map(nameOf)) counts[name] = (counts[name] ?? 0) + 1;
  return counts;
}

describe("a CRD made from another Kubernetes version", () => {
  const text = { type: "string" };
  const object = (properties, ...required) => ({ type: "object", properties, required });
  const list = (items) => ({ type: "array", items });
  const quantities = { type: "object", additionalProperties: { "x-kubernetes-int-or-string": true } };
  const bare = { type: "object" };
  const container = object(
    {
      name: text,
      image: text,
      command: list(text),
      env: list(object({ name: text, value: text }, "name")),
      volumeMounts: list(object({ name: text, mountPath: text }, "name", "mountPath")),
      fromTheFuture: text,
    },
    "name",
  );
  const pod = object({
    metadata: bare,
    spec: object({ containers: list(container), restartPolicy: text }, "containers"),
  });
  const rule = object({ action: text, onPodConditions: list(object({ type: text, status: text }, "type")) }, "action");
  const job = object(
    { template: pod, backoffLimit: { type: "integer" }, podFailurePolicy: object({ rules: list(rule) }, "rules") },
    "template",
  );
  const claim = object({ accessModes: list(text), resources: object({ requests: quantities }) });
  const definition = crd({
    spec: object({
      job: object({ metadata: bare, spec: job }),
      claim: object({ apiVersion: text, kind: text, metadata: bare, spec: claim }),
      override: { ...container, required: [] },
    }),
  });
  const places = embeddedIn(definition);

  const withPattern = (pattern) =>
    `new Job({ spec: { template: {}, podFailurePolicy: { rules: [{ action: "Ignore", onPodConditions: [${pattern}] }] } } });`;
  const status = "spec!.podFailurePolicy!.rules[0]!.onPodConditions![0]!.status";
  const ACCEPTED = [
    withPattern('{ type: "DisruptionTarget" }'),
    `const status: string = ({} as Stored<typeof Job>).${status};`,
    `const status: string = ({} as Init<typeof Job>).${status};`,
    "const spec: JobSpec | undefined = new Job({}).spec;",
    "declare const ctx: Context<typeof Thing, { owns: typeof Job }>; void ctx.apply(Job, stored.spec!.job!);",
    "new Job({} as Stored<typeof Job>); new Job({} as Init<typeof Job>); new Job(new Job({}));",
    "new Thing({ spec: { job: { metadata: {} } } }); new Thing(stored); new Thing({} as Draft<typeof stored>);",
    "const empty: EmptyObject = stored.spec!.job!.metadata!; new Thing({ spec: { job: { metadata: empty } } });",
    "const empty: EmptyObject = ({} as Draft<typeof stored>).spec!.job!.metadata!;",
    "({} as Draft<typeof stored>).spec!.job!.metadata = {};",
  ];
  const REFUSED = [
    withPattern('{ status: "True" }'),
    withPattern('{ type: "DisruptionTarget", status: true }'),
    withPattern('{ type: "DisruptionTarget", staus: "True" }'),
    "new Job({ spec: { template: { spec: { containers: [stored.spec!.override!] } } } });",
    "new Job({ spec: { backoffLimit: 1 } });",
    `const status: string = stored.spec!.job!.${status};`,
    'new Thing({ spec: { job: { metadata: { labels: { app: "a" } } } } });',
    'new Thing({ spec: { job: { metadata: { name: "a" } } } });',
    "const app: string = stored.spec!.job!.metadata!.labels!.app;",
  ];
  const CASES = [...ACCEPTED, ...REFUSED];

  let errors;
  beforeAll(async () => {
    const root = await generateCrds([definition], { typesOnly: true });
    const header = `import type { Context, Draft, Init, Stored } from "kubewright";
      import type { EmptyObject } from "kubewright/codegen/v1";
      import { Job, type JobSpec } from "kubewright/kinds";
      import { Thing } from "./src/generated/example.com/v1/index.js";
      declare const stored: Stored<typeof Thing>;\n`;
    writeFiles(root, usagesOf(places));
    writeFiles(root, Object.fromEntries(CASES.map((code, index) => [`case-${index}.ts`, header + code])));
    errors = compile(root);
  });
  const errorsOf = (code) => errors[`case-${CASES.indexOf(code)}.ts`];

  test("has every shape", () => expect(Object.keys(countBy(places, ({ type }) => type))).toHaveLength(7));
  test.each(places.map(fileOf))("%s fits", (file) => expect(errors[file]).toBeUndefined());
  test.each(ACCEPTED)("accepts %s", (code) => expect(errorsOf(code)).toBeUndefined());
  test.each(REFUSED)("refuses %s", (code) => expect(errorsOf(code)).toHaveLength(1));
});

// The corpus is not part of this repository.
test.skipIf(projects.length === 0)(`what the corpus embeds fits the built-in types${ifNoCorpus}`, async () => {
  const objects = (await Promise.all(projects.map((project) => objectsOf(project, "crds")))).flat();
  const crds = objects.filter((it) => it.kind === "CustomResourceDefinition" && embeddedIn(it).length > 0);
  const places = crds.flatMap(embeddedIn);
  const root = await generateCrds(crds, { typesOnly: true });
  writeFiles(root, usagesOf(places));
  expect(compile(root)).toEqual({});
  expect(countBy(places, (place) => departureOf(place)?.reason ?? place.type)).toEqual({
    Container: 27,
    PodSpec: 4,
    PodTemplateSpec: 4,
    JobSpec: 1,
    PersistentVolumeClaimSpec: 22,
    PersistentVolumeClaimInit: 18,
    "a container that needs no name": 5,
    "a claim that may name any kind": 4,
  });
});
