import { admit } from "kubewright/testing";
import { defineAdmission } from "kubewright/webhooks";
import { expect, test } from "vitest";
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
