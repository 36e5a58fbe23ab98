import { admit } from "kubewright/testing";
import { defineAdmission } from "kubewright/webhooks";
import { expect, test } from "vitest";
import { validate } from "../../runtime/webhooks/admission/judge.js";
import { Widget } from "../support/kinds.js";

const widget = (value, text) => ({
  ...new Widget({ metadata: { name: "a" } }),
  spec: { text, env: { "a.b": { value } }, ports: [{ name: "web", port: 80, value }] },
});

test.each([
  "spec.env[a.b].value",
  'spec.env["a.b"].value',
  "spec.env.a.b.value",
  "spec.ports[0].value",
  "spec.ports[web].value",
  "spec.ports[80].value",
])("an old fault at %s is tolerated only while its value is unchanged", async (path) => {
  const webhook = defineAdmission(Widget, { validate: (_, ctx) => ctx.invalid(path, "Bad.") });
  const old = widget("bad", "before");
  expect((await admit(webhook, widget("worse", "before"), { old })).errors).toEqual([`${path}: Bad.`]);
  expect((await admit(webhook, widget("bad", "after"), { old })).errors).toEqual([]);
});

test("a field that is still absent does not block an edit beside it", async () => {
  const webhook = defineAdmission(Widget, { validate: (_, ctx) => ctx.invalid("spec.size", "Required.") });
  expect((await admit(webhook, widget("a", "after"), { old: widget("a", "before") })).errors).toEqual([]);
});

test.each([
  ["a map's keys", (index) => `spec.env.k${index}`],
  ["a list's items by name", (index) => `spec.ports[k${index}].port`],
])("old faults at %s cost a fixed number of reads each", async (_, pathOf) => {
  async function readsFor(count) {
    let reads = 0;
    const counted = (value) =>
      new Proxy(value, {
        get(target, key) {
          reads++;
          return target[key];
        },
      });
    const names = Array.from({ length: count }, (_, index) => `k${index}`);
    const made = () => ({
      spec: { env: counted(Object.fromEntries(names.map((it) => [it, ""]))), ports: counted([...names]) },
    });
    const { definition } = defineAdmission(Widget, {
      validate: (_, ctx) => names.forEach((_, index) => ctx.invalid(pathOf(index), "Bad.")),
    });
    const said = await validate(definition, { operation: "UPDATE", object: made(), oldObject: made() }, {});
    expect([said.problems.length, said.warnings.length]).toEqual([0, count]);
    return reads;
  }
  expect(await readsFor(400)).toBeLessThan(5 * (await readsFor(100)));
});
