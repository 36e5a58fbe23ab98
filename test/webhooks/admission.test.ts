import { ConfigMap, Namespace, Secret, ValidatingWebhookConfiguration } from "kubewright/kinds";
import { defineAdmission } from "kubewright/webhooks";
import { expect } from "vitest";
import { deferred } from "../../runtime/core/async.js";
import { freshNamespace, kubectl } from "../support/cluster.js";
import { Globe, Widget } from "../support/kinds.js";
import { sandboxTest } from "../support/sandbox.js";

const ref = { name: "a" };
const merge = (client, body, options) => client.patch(Widget, ref, { type: "merge", body, ...options });
const limited = defineAdmission(Widget, {
  validate({ spec }, ctx) {
    if (spec.size > 5) ctx.invalid("spec.size", "Use at most 5.");
    if (spec.size < (spec.names?.length ?? 0)) ctx.invalid("spec.names", "List no more than size.");
    if (spec.text === "old") ctx.warn("That is old.\nVery.");
  },
});

sandboxTest("kubectl apply prints each field's error, and the warnings", async (sandbox) => {
  await sandbox.serve(limited);
  const input = JSON.stringify(new Widget({ metadata: ref, spec: { size: 6, text: "old", names: [..."abcdefg"] } }));
  const { code, stderr } = await kubectl(["apply", "-n", sandbox.namespace, "-f", "-"], { input });
  expect(stderr).toBe(
    'Warning: That is old. Very.\nThe Widget "a" is invalid: \n* spec.size: Use at most 5.\n* spec.names: List no more than size.\n',
  );
  expect(code).toBe(1);
  const elsewhere = await freshNamespace();
  expect((await elsewhere.client.create(Widget, { metadata: ref, spec: { size: 6 } })).spec.size).toBe(6);
});

sandboxTest(
  "an old fault is tolerated until its field changes, and a new one at an unchanged field is not",
  async (sandbox) => {
    const { client } = sandbox;
    await client.create(Widget, { metadata: ref, spec: { size: 7, names: ["a", "b"] } });
    await sandbox.serve(limited);
    expect((await merge(client, { spec: { text: "new" } })).spec.text).toBe("new");
    await expect(merge(client, { spec: { size: 8 } })).rejects.toThrow("spec.size: Use at most 5.");
    await expect(merge(client, { spec: { size: 1 } })).rejects.toThrow("spec.names: List no more than size.");
  },
);

sandboxTest("with the webhook down, finalizers, owners and a status can change, and nothing else", async (sandbox) => {
  const { client } = sandbox;
  await client.create(Widget, { metadata: { ...ref, finalizers: ["example.com/a"] }, spec: { text: "x" } });
  await sandbox.serve(limited);
  const { items } = await client.list(ValidatingWebhookConfiguration);
  const { metadata } = items.find((it) => it.metadata.name.startsWith(sandbox.namespace));
  const body = [{ op: "replace", path: "/webhooks/0/clientConfig/caBundle", value: "" }];
  await client.patch(ValidatingWebhookConfiguration, metadata, { type: "json", body });
  await expect
    .poll(() => merge(client, { spec: { size: 2 } }, { dryRun: true }).catch(String))
    .toMatch("failed calling webhook");

  for (const change of [
    { spec: { text: null } },
    { metadata: { labels: { a: "b" } } },
    { metadata: { annotations: { a: "b" } } },
  ]) {
    await expect(merge(client, change), JSON.stringify(change)).rejects.toThrow("failed calling webhook");
  }
  await merge(client, { status: { note: "up" } }, { subresource: "status" });
  await client.delete(Widget, ref);
  await merge(client, { metadata: { finalizers: null } });
  expect(await client.get(Widget, ref)).toBeUndefined();
});

sandboxTest("mutate changes only what it touches, on a built-in kind too", async (sandbox) => {
  const { client } = sandbox;
  const label = (object) => {
    object.metadata.labels ??= {};
    object.metadata.labels["example.com/tier"] ??= "web";
  };
  await sandbox.serve(defineAdmission(Widget, { mutate: label }), defineAdmission(Secret, { mutate: label }));
  expect((await client.create(Secret, { metadata: { generateName: "s" } })).metadata.labels).toEqual({
    "example.com/tier": "web",
  });
  const path = `/apis/${Widget.apiVersion}/namespaces/${sandbox.namespace}/widgets`;
  const body = `{"apiVersion":"${Widget.apiVersion}","kind":"Widget","metadata":{"name":"a"},"spec":{"size":9007199254740993}}`;
  await client.request({ method: "POST", path, body });
  const { stdout: text } = await kubectl(["get", "--raw", `${path}/a`]);
  expect(text).toContain('"labels":{"example.com/tier":"web"}');
  expect(text).toContain('"size":9007199254740993');
});

sandboxTest("a mutate that is not idempotent fails in a sandbox", async (sandbox) => {
  await sandbox.serve(defineAdmission(Widget, { mutate: ({ spec }) => void spec.names.push("more") }));
  await expect(sandbox.client.create(Widget, { metadata: ref, spec: { names: [] } })).rejects.toThrow(
    "changed spec.names[1] again",
  );
});

sandboxTest("a throw is left to the failure policy, and a refusal is not", async (sandbox) => {
  const validate = ({ spec }, ctx) => (spec.text.length > 1 ? ctx.deny("Too long.") : undefined);
  await sandbox.serve(defineAdmission(Widget, { failurePolicy: "Ignore", validate }));
  await sandbox.client.create(Widget, { metadata: ref });
  expect(sandbox.logs).toEqual([expect.stringMatching(/^error A webhook failed.*length/)]);
  await expect(merge(sandbox.client, { spec: { text: "long" } })).rejects.toMatchObject({
    code: 403,
    message: expect.stringContaining("Too long."),
  });
});

sandboxTest("reads are live and under their own RBAC, and ctx tells who writes what", async (sandbox) => {
  const { client } = sandbox;
  const seen = [];
  const validate = async (_, ctx) => {
    const names = (await ctx.list(ConfigMap, { labelSelector: "ours" })).map(({ metadata }) => metadata.name);
    const [settings, namespace] = [await ctx.get(ConfigMap, "settings"), await ctx.get(Namespace, sandbox.namespace)];
    seen.push({
      names,
      data: settings?.data,
      namespace: namespace.metadata.name,
      dryRun: ctx.dryRun,
      oldSize: ctx.old?.spec.size,
      groups: ctx.user.groups,
    });
  };
  await sandbox.serve(defineAdmission(Widget, { reads: [ConfigMap, Namespace], validate }));
  await client.create(Widget, { metadata: ref });
  await client.create(ConfigMap, { metadata: { name: "settings", labels: { ours: "" } }, data: { a: "b" } });
  await merge(client, { spec: { size: 2 } }, { dryRun: true });
  const common = { namespace: sandbox.namespace, groups: expect.arrayContaining(["system:masters"]) };
  expect(seen).toEqual([
    { ...common, names: [], dryRun: false },
    { ...common, names: ["settings"], data: { a: "b" }, dryRun: true, oldSize: 1 },
  ]);
});

sandboxTest("deletes, selectors, subresources and cluster-scoped kinds are each sent as asked", async (sandbox) => {
  const { client } = sandbox;
  await sandbox.serve(
    defineAdmission(Widget, { labelSelector: "protected", validateDelete: (_, ctx) => ctx.deny("It is protected.") }),
    defineAdmission(Widget, {
      name: "status",
      subresources: ["status"],
      validate: ({ status }, ctx) => status && ctx.invalid("status", "No."),
    }),
    defineAdmission(Globe, { validate: (_, ctx) => ctx.deny("No globes.") }),
  );
  await client.create(Widget, { metadata: { ...ref, labels: { protected: "" } } });
  await expect(client.deleteAll(Widget, { labelSelector: "protected" })).rejects.toThrow("It is protected.");
  await expect(merge(client, { status: { note: "x" } }, { subresource: "status" })).rejects.toThrow("status: No.");
  await expect(client.create(Globe, { metadata: { generateName: "g" } })).rejects.toThrow("No globes.");
  await merge(client, { metadata: { labels: null } });
  expect(await client.delete(Widget, ref)).toBe(true);
});

sandboxTest("the signal aborts when the server stops waiting", async (sandbox) => {
  const aborted = deferred();
  const validate = (_, { signal }) => {
    signal.addEventListener("abort", () => aborted.resolve(signal.reason));
    return aborted.promise;
  };
  await sandbox.serve(defineAdmission(Widget, { timeoutMs: 1000, failurePolicy: "Ignore", validate }));
  await sandbox.client.create(Widget, { metadata: ref });
  expect((await aborted.promise).message).toMatch("stopped waiting");
});
