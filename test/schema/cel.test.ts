import { CustomResourceDefinition } from "kubewright/kinds";
import { expect, onTestFinished, test } from "vitest";
import { formatPath } from "../../runtime/core/json.js";
import { checkRules } from "../../runtime/schema/cel/rules.js";
import { discoverKind } from "../../runtime/client/discovery.js";
import { installCrds } from "../../tooling/control-plane/install-crds.js";
import { freshNamespace, unique } from "../support/cluster.js";
import { onCreate, onUpdate } from "./cel-cases.js";
import { isServerBefore } from "../support/server-version.js";

/** One field for each rule. It is a map, with one key for each value. */
function fieldsOf(groups) {
  return groups.flatMap(({ schema, values, rules }) => {
    // A message can read `oldSelf` only beside a rule that does.
    const beside = (rule) => (rule.messageExpression?.includes("oldSelf") ? [{ rule: "true || self == oldSelf" }] : []);
    if (rules.length === 0) return [{ values, schema }];
    return rules.map((rule) => ({
      values,
      schema: { ...schema, "x-kubernetes-validations": [rule, ...beside(rule)] },
    }));
  });
}

const byKey = (prefix, items) => Object.fromEntries(items.map((item, index) => [`${prefix}${index}`, item]));
const specOf = (fields, choose = (value) => value) =>
  byKey(
    "f",
    fields.map(({ values }) => byKey("v", values.map(choose))),
  );

function schemaOf(fields, rootRules = []) {
  const maps = fields.map(({ schema }) => ({ type: "object", maxProperties: 20, additionalProperties: schema }));
  const spec = { type: "object", properties: byKey("f", maps) };
  return { type: "object", properties: { spec }, "x-kubernetes-validations": rootRules };
}

async function install(client, group, openAPIV3Schema) {
  const name = `rules.${group}`;
  const versions = [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema } }];
  const spec = { group, scope: "Namespaced", names: { kind: "Rule", plural: "rules" }, versions };
  await installCrds(client, [new CustomResourceDefinition({ metadata: { name }, spec })]);
  onTestFinished(() => client.delete(CustomResourceDefinition, { name }));
  return discoverKind(client, `${group}/v1`, "Rule");
}

/** The wording of a failed evaluation is the server's own affair, but not that it failed. */
function line(severity, field, message) {
  const place = field.replace(/\[(v\d+)\]/, ".$1").replace("<nil>", "");
  // We add the rule's message to this reason, where the server drops it.
  const shared = message.replace(/^(Duplicate value: "\w+").*/, "$1");
  return `${place} ${severity} ${/(evaluating|signature for) rule: /.test(message) ? "erred" : shared}`;
}

const linesOf = (problems) => problems.map(({ severity, path, message }) => line(severity, formatPath(path), message));
const refusals = (write) =>
  write.then(
    () => [],
    (error) =>
      error.causes.length > 0 ? error.causes.map((it) => line("error", it.field, it.message)) : [error.message],
  );

function expectSame(fields, ours, theirs) {
  for (const [index, { schema, values }] of fields.entries()) {
    const [{ rule = "", messageExpression = rule } = {}] = schema["x-kubernetes-validations"] ?? [];
    const own = (lines) => lines.filter((it) => it.startsWith(`spec.f${index}.`)).sort();
    expect.soft(own(ours), `${messageExpression} on ${JSON.stringify(values)}`).toEqual(own(theirs));
  }
  const rest = (lines) => lines.filter((it) => !it.startsWith("spec.f")).sort();
  expect(rest(ours)).toEqual(rest(theirs));
}

test.skipIf(isServerBefore("1.34"))("each rule has the server's verdict and message on a create", async () => {
  const { client } = await freshNamespace();
  const fields = fieldsOf(onCreate);
  const rootRules = ["self.metadata.name == 'b'", "self.kind == 'Rule'", "has(self.metadata.generateName)"];
  const schema = schemaOf(
    fields,
    rootRules.map((rule) => ({ rule })),
  );
  const group = `${unique("cel")}.example.com`;
  const kind = await install(client, group, schema);
  const object = { apiVersion: `${group}/v1`, kind: "Rule", metadata: { name: "a" }, spec: specOf(fields) };
  const theirs = await refusals(client.create(kind, object, { dryRun: true }));
  expectSame(fields, linesOf(checkRules(schema, object)), theirs);
});

test.skipIf(isServerBefore("1.34"))(
  "an update pairs old values, and lets unchanged faults stand, as on the server",
  async () => {
    const warnings = [];
    const { client } = await freshNamespace(undefined, { onWarning: (text) => warnings.push(text) });
    const fields = fieldsOf(onUpdate);
    const schema = schemaOf(fields);
    const group = `${unique("cel")}.example.com`;
    const withoutRules = JSON.stringify(schema, (key, value) =>
      key === "x-kubernetes-validations" ? undefined : value,
    );
    const kind = await install(client, group, JSON.parse(withoutRules));
    const old = await client.create(kind, { metadata: { name: "a" }, spec: specOf(fields, ([before]) => before) });
    await install(client, group, schema);

    const object = { ...old, spec: specOf(fields, ([, after]) => after) };
    const update = () => refusals(client.replace(kind, object, { dryRun: true }));
    await expect.poll(update).not.toEqual([]);
    warnings.length = 0;
    const theirs = await update();
    for (const warning of warnings) theirs.push(line("warning", ...warning.split(/: (.*)/s)));
    expectSame(fields, linesOf(checkRules(schema, object, old)), theirs);
  },
);
