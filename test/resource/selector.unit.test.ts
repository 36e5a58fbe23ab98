import { defineController } from "kubewright";
import { ConfigMap, Secret } from "kubewright/kinds";
import { expect, test } from "vitest";
import { loadConfig } from "../../generator/project/config.js";
import { shardSelector } from "../../runtime/operator/main.js";
import { claimOf } from "../../runtime/operator/election/claim.js";
import { Widget } from "../support/kinds.js";
import { formatSelector, selectorMatcher } from "../../runtime/resource/selector.js";
import { compile, generateCrds } from "../support/compile.js";
import { crd, scratch, writeFiles } from "../support/files.js";

class ModelSelector {
  matchLabels = { a: "1" };
  matchExpressions = undefined;
}

test.each([
  [{ b: "2", a: "1" }, "a=1,b=2"],
  [{ a: "" }, "a="],
  [{ matchLabels: "x", app: "web" }, "app=web,matchLabels=x"],
  [{ matchExpressions: "x" }, "matchExpressions=x"],
  [{ matchLabels: { a: "1" }, matchExpressions: [{ key: "b", operator: "Exists", values: [] }] }, "a=1,b"],
  [{ matchLabels: { a: "1" }, matchExpressions: null }, "a=1"],
  [new ModelSelector(), "a=1"],
  [{}, ""],
  [" ", ""],
  [undefined, ""],
])("%j is the selector %j", (selector, text) => expect(formatSelector(selector)).toBe(text));

const expression = (requirement) => ({ matchExpressions: [requirement] });

test.each([
  [[], "it must be text such as"],
  [["a=b"], "it must be text such as"],
  [new Map([["a", "b"]]), "Map(1) { 'a' => 'b' }: it must be"],
  [Promise.resolve("a=b"), "it must be"],
  [0, "it must be"],
  [false, "it must be"],
  [null, "it must be"],
  [{ matchLabels: undefined }, "it holds only undefined"],
  [{ matchLabels: { a: "b" }, app: "web" }, '"app" cannot stand beside matchLabels'],
  [{ matchLabels: undefined, app: "web" }, '"app" cannot stand beside matchLabels'],
  [{ matchLabel: { a: "b" } }, 'the value of "matchLabel" is not text'],
  [{ app: undefined }, 'the value of "app" is not text'],
  [{ app: 1n }, 'the value of "app" is not text'],
  [{ app: "a,b" }, '"a,b" is not a label value'],
  [{ matchLabels: { app: undefined } }, 'the value undefined of "app" is not text'],
  [{ matchLabels: { app: 1 } }, 'the value 1 of "app" is not text'],
  [{ matchLabels: new Map([["a", "b"]]) }, "matchLabels must be an object"],
  [{ matchLabels: [] }, "matchLabels must be an object"],
  [{ matchLabels: null }, "it holds only null"],
  [{ matchExpressions: {} }, "matchExpressions must be an array"],
  [expression(null), "must be { key, operator, values }"],
  [expression({ key: "a", operator: "Exists", value: "b" }), "must be { key, operator, values }"],
  [expression({ operator: "DoesNotExist" }), "undefined is not a label key"],
  [expression({ key: "a", operator: "In", values: "b" }), 'the values of "a" must be an array'],
  [expression({ key: "a", operator: "Exists", values: ["b"] }), "Exists takes no values"],
  [expression({ key: "a", operator: "NotIn" }), "NotIn needs at least one value"],
  [expression({ key: "a", values: ["b"] }), "the operator must be one of"],
  ["a=b,", '"" is not a label key'],
])("%o is refused", (selector, problem) => {
  expect(() => formatSelector(selector)).toThrow(problem);
  expect(() => selectorMatcher(selector)).toThrow(problem);
});

test("a misspelt key in reads is refused", () => {
  const reads = [{ of: Secret, selector: "tls" }];
  expect(() => defineController(ConfigMap, { reads, reconcile() {} })).toThrow('reads has the key "selector"');
});

test("a map of labels has the Lease of the same selector as text", () => {
  const leaseFor = (labelSelector) => claimOf({ name: "web", kind: Widget }, { labelSelector }).leaseName;
  expect(leaseFor({ b: "2", a: "1" })).toBe(leaseFor("a=1,b=2"));
  expect(leaseFor({ a: "1" })).not.toBe(leaseFor({ a: "2" }));
  expect(leaseFor({})).toBe(leaseFor(undefined));
});

const configWith = (settings) =>
  loadConfig(scratch({ "kubewright.config.ts": `export default { name: "shop", ${settings} }` }));

test("the config takes every form, and its text stays as written", async () => {
  const config = await configWith(
    'labelSelector: { a: "1" }, shards: { x: "s == x", y: { matchLabels: { s: "y" } }, z: { s: "z" } }',
  );
  expect(shardSelector(config, undefined)).toBe("a=1");
  expect(shardSelector(config, "x")).toBe("a=1,s == x");
  expect(shardSelector(config, "y")).toBe("a=1,s=y");
  expect(shardSelector(config, "z")).toBe("a=1,s=z");
});

test.each([
  ['labelSelector: " "', "It must be a label selector such as"],
  ["labelSelector: {}", "It must be a label selector such as"],
  ["labelSelector: undefined", "labelSelector is missing"],
  ["labelSelector: null", "Bad label selector null"],
  ['shards: { x: "" }', "x must be a label selector such as"],
  ["shards: { x: undefined }", "x must be a label selector such as"],
  ['shards: { x: { matchLabel: { s: "x" } } }', 'the value of "matchLabel" is not text'],
])("the config refuses %s", (settings, problem) => expect(configWith(settings)).rejects.toThrow(problem));

test("the types take a Service's selector and a CRD's with no cast, and refuse a misspelt one", async () => {
  const text = { type: "string" };
  const labels = { type: "object", additionalProperties: text };
  const requirement = {
    type: "object",
    required: ["key", "operator"],
    properties: { key: text, operator: text, values: { type: "array", items: text } },
  };
  const selector = {
    type: "object",
    properties: { matchLabels: labels, matchExpressions: { type: "array", items: requirement } },
  };
  const root = await generateCrds([crd({ spec: { type: "object", properties: { labels, selector } } })], {
    typesOnly: true,
  });
  const uses = (given) => `
    import { type Client, type Config, createInformer, defineController, startOperator } from "kubewright";
    import { type Deployment, Pod, type Service } from "kubewright/kinds";
    import type { Thing } from "./src/generated/example.com/v1/index.js";
    declare const client: Client, service: Service, deployment: Deployment, thing: Thing;
    const labelSelector = ${given};
    if (labelSelector) {
      await client.list(Pod, { labelSelector });
      createInformer(client, Pod, { labelSelector });
      await startOperator({ controllers: [], labelSelector });
      ({ name: "a", labelSelector, shards: { a: labelSelector } }) satisfies Config;
      defineController(Pod, {
        reads: [{ of: Pod, labelSelector }],
        reconcile: async (_, ctx) => void (await ctx.list(Pod, { labelSelector })),
      });
    }`;
  writeFiles(root, {
    "service.ts": uses("service.spec?.selector"),
    "deployment.ts": uses("deployment.spec?.selector"),
    "labels.ts": uses("thing.spec?.labels"),
    "selector.ts": uses("thing.spec?.selector"),
    "misspelt.ts": uses('{ matchLabel: { a: "b" } }'),
  });
  const { "misspelt.ts": misspelt, ...others } = compile(root);
  expect(others).toEqual({});
  expect(misspelt).toContainEqual(expect.stringContaining("not assignable to type 'Selector"));
});
