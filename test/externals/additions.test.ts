// `generateSecret`, `require` with `ready`, and `readyStatus`.
import { randomUUID } from "node:crypto";
import { defineExternal, TerminalError } from "kubewright";
import { Deployment, Secret } from "kubewright/kinds";
import { expect } from "vitest";
import { Widget } from "../support/kinds.js";
import { eventsIn, merge } from "../support/operators.js";
import { deploymentSpec, runWidgets, sandboxTest } from "../support/sandbox.js";

const credentials = { name: "credentials" };
const generating = {
  owns: [Secret],
  readyCondition: "Ready",
  async reconcile({ spec }, ctx) {
    const [password, again] = await Promise.all(
      [0, 1].map(() => ctx.generateSecret("credentials", "password", randomUUID)),
    );
    await ctx.generateSecret("unapplied", "token", randomUUID);
    await ctx.apply(Secret, { metadata: credentials, stringData: { url: `db://${password}:${again}@${spec.text}` } });
    await ctx.prune();
  },
};

sandboxTest("a generated value stays, and what is derived from it stays right", async (sandbox) => {
  const { client } = sandbox;
  const widgets = await runWidgets(sandbox, generating);
  await widgets.create("a", { text: "one" });
  await sandbox.settle();
  const password = atob((await client.get(Secret, credentials)).data.password);
  const token = await client.get(Secret, { name: "unapplied" });

  await widgets.stop();
  await widgets.edit({ text: "two" });
  await sandbox.run(widgets.controller);
  await sandbox.settle();
  const { data } = await client.get(Secret, credentials);
  expect([atob(data.password), atob(data.url)]).toEqual([password, `db://${password}:${password}@two`]);
  expect(await client.get(Secret, token.metadata)).toEqual(token);
  expect(token.metadata.ownerReferences).toMatchObject([{ name: "a", controller: true }]);

  sandbox.writes.length = 0;
  sandbox.operators[0].rerunAll();
  await sandbox.settle();
  expect(sandbox.writes).toEqual([]);
});

sandboxTest("a value that an earlier release applied stays once it is generated instead", async (sandbox) => {
  const earlier = await runWidgets(sandbox, {
    owns: [Secret],
    reconcile: async (_, ctx) =>
      void (await ctx.apply(Secret, { metadata: credentials, stringData: { password: "old" } })),
  });
  await earlier.create("a", { text: "one" });
  await sandbox.settle();
  await earlier.stop();
  await runWidgets(sandbox, generating);
  await sandbox.settle();
  const { data } = await sandbox.client.get(Secret, credentials);
  expect([data.password, data.url]).toEqual([btoa("old"), btoa("db://old:old@one")]);
});

sandboxTest("another's Secret is neither read nor changed", async (sandbox) => {
  const theirs = await sandbox.client.create(Secret, { metadata: credentials, stringData: { password: "theirs" } });
  const widgets = await runWidgets(sandbox, generating);
  await widgets.create("a", { text: "one" });
  await sandbox.settle();
  expect(await widgets.ready()).toMatchObject({ reason: "ChildConflict" });
  expect(await sandbox.client.get(Secret, credentials)).toEqual(theirs);
});

sandboxTest("require waits for a condition that is about the latest spec, and for a rollout", async (sandbox) => {
  const { client } = sandbox;
  await sandbox.setPods("pending");
  const other = await client.create(Widget, { metadata: { name: "other" } });
  await client.create(Deployment, { metadata: { name: "web" }, spec: deploymentSpec("app") });
  const widgets = await runWidgets(sandbox, {
    reads: [Widget, Deployment],
    readyCondition: "Ready",
    filter: ({ metadata }) => metadata.name === "a",
    async reconcile(_, ctx) {
      await ctx.require(Widget, "other", { ready: true });
      await ctx.require(Deployment, "web", { ready: true });
    },
  });
  const says = (pattern) => expect.poll(async () => JSON.stringify(await widgets.ready())).toMatch(pattern);
  const setReady = (status, observedGeneration) => {
    const condition = {
      type: "Ready",
      status,
      observedGeneration,
      reason: "Why",
      message: "",
      lastTransitionTime: "2030-01-01T00:00:00Z",
    };
    return client.patch(Widget, other.metadata, {
      type: "merge",
      subresource: "status",
      body: { status: { conditions: [condition] } },
    });
  };
  await widgets.create();
  await says(/it has no condition Ready/);
  await setReady("False", 1);
  await says(/Ready is False \(Why\)/);
  await merge(client, Widget, "other", { spec: { text: "new" } });
  await setReady("True", 1);
  await says(/has not seen the latest change/);
  await setReady("True", 2);
  await says(/Deployment .*web is not ready/);
  await sandbox.setPods("ready");
  await says(/Reconciled/);
});

sandboxTest("readyStatus shows each outcome in the kind's own fields", async (sandbox) => {
  const widgets = await runWidgets(sandbox, {
    readyStatus: ({ ready, reason, message }) => ({ note: ready ? "Running" : `${reason}: ${message}` }),
    reconcile({ spec }, ctx) {
      if (spec.text === "fail") throw new Error("no");
      if (spec.text === "wait") ctx.notReady("Later", "not yet");
    },
  });
  await widgets.create("a", { text: "wait" });
  for (const [text, note] of Object.entries({ wait: "Later: not yet", fail: "ReconcileFailed: no", go: "Running" })) {
    await widgets.edit({ text });
    await expect.poll(async () => (await widgets.get()).status?.note).toBe(note);
  }
  expect((await widgets.get()).status.conditions).toBeUndefined();
});

sandboxTest("an outside error that quotes a generated value does not show it", async (sandbox) => {
  const Role = defineExternal({
    name: "role",
    foundBy: "key",
    key: () => "app",
    find: () => undefined,
    create({ password }) {
      throw new TerminalError("refused", { cause: new Error(`CREATE ROLE app PASSWORD '${password}'`) });
    },
    delete() {},
  });
  const widgets = await runWidgets(sandbox, {
    owns: [Secret],
    externals: [Role],
    readyCondition: "Ready",
    reconcile: async (_, ctx) =>
      ctx.ensure(Role, { password: await ctx.generateSecret("a", "password", () => "hunter2") }),
  });
  await widgets.create();
  await sandbox.settle();
  expect((await widgets.ready()).message).toBe("Cannot create role app: refused: CREATE ROLE app PASSWORD '(hidden)'");
  expect([sandbox.logs, await eventsIn(sandbox.client)].join()).not.toContain("hunter2");
});
