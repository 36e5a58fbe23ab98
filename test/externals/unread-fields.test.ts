// A field of the want that `find` cannot read back, such as a password.
import { defineExternal } from "kubewright";
import { expect, test } from "vitest";
import { Widget } from "../support/kinds.js";
import { merge, recordsIn } from "../support/operators.js";
import { shop } from "./shop.js";

async function withLogin(more) {
  const system = { password: undefined, updates: 0, losesReply: false };
  const Login = defineExternal({
    name: "login",
    foundBy: "key",
    key: () => "app",
    find: () => system.password && { state: {} },
    create: ({ password }) => void Object.assign(system, { password }),
    update({ password }) {
      Object.assign(system, { password, updates: system.updates + 1 });
      if (system.losesReply) throw new Error("timed out");
    },
    delete: () => undefined,
    ...more,
  });
  const reconcile = async ({ spec }, ctx) => void (await ctx.ensure(Login, JSON.parse(spec.text)[0]));
  const it = await shop("key", {}, { controller: { externals: [Login], reconcile } });
  await it.made({ password: "first" });
  return Object.assign(it, { system });
}

test("a change of it is sent once, also after a restart, and the record does not hold it", async () => {
  const it = await withLogin();
  await it.restart(() => it.edit({ password: "second" }));
  await it.is(/^Reconciled/);
  await it.restart();
  await expect.poll(() => it.running.reports).not.toEqual([]);
  expect(it.system).toMatchObject({ password: "second", updates: 1 });
  const [{ externals }] = await recordsIn(it.client);
  expect(JSON.stringify(externals)).not.toMatch(/first|second/);
});

test("a copy of the resource in its record lacks the salt", async () => {
  const it = await withLogin();
  const [annotation] = Object.values((await it.client.get(Widget, { name: "a" })).metadata.annotations);
  const [name, id, salt] = annotation.split("/");
  await it.restart(() => merge(it.client, Widget, "a", { metadata: { finalizers: null } }));
  const record = async () => JSON.stringify(await recordsIn(it.client));
  await expect.poll(record).toContain(`${name}/${id}`);
  expect(await record()).not.toContain(salt);
});

test("the old value is sent again after an update of unknown result", async () => {
  const it = await withLogin();
  it.system.losesReply = true;
  await it.edit({ password: "second" });
  await expect.poll(() => it.system.password, { timeout: 5000 }).toBe("second");
  await it.restart(async () => {
    it.system.losesReply = false;
    await it.edit({ password: "first" });
  });
  await it.is(/^Reconciled/);
  expect(it.system.password).toBe("first");
});

test("a change of it is sent though the resource was replaced without its annotation", async () => {
  const it = await withLogin();
  await it.restart(async () => {
    await merge(it.client, Widget, "a", { metadata: { annotations: null } });
    await it.edit({ password: "second" });
  });
  await it.is(/^Reconciled/);
  expect(it.system.password).toBe("second");
});

test("with no update, a change of it is not ready until it is undone", async () => {
  const it = await withLogin({ update: undefined });
  await it.edit({ password: "second" });
  await it.is(/^(CannotUpdate|Reconciled)/);
  expect(await it.ready()).toMatch(/^CannotUpdate.*differs in password/);
  await it.edit({ password: "first" });
  await it.is(/^Reconciled/);
});

/** As an API written in Go does, `find` leaves out a field that is false. An update replaces all fields. */
async function withFlags(first) {
  const system = { fields: undefined, losesReply: false };
  const put = (fields) => {
    system.fields = fields;
    if (system.losesReply) throw new Error("timed out");
  };
  const Flags = defineExternal({
    name: "flags",
    foundBy: "key",
    key: () => "app",
    find: () => system.fields && { state: system.fields.isPublic ? { isPublic: true } : {} },
    create: put,
    update: put,
    delete: () => undefined,
  });
  const reconcile = async ({ spec }, ctx) => void (await ctx.ensure(Flags, JSON.parse(spec.text)[0]));
  const it = await shop("key", {}, { controller: { externals: [Flags], reconcile } });
  await it.made(first);
  return Object.assign(it, { system });
}

test.each([false, true])("a field that find shows only when set is set again (reply lost: %s)", async (losesReply) => {
  const it = await withFlags({ isPublic: true });
  it.system.losesReply = losesReply;
  await it.edit({ isPublic: false });
  await expect.poll(() => it.system.fields.isPublic, { interval: 1 }).toBe(false);
  await it.restart(async () => {
    it.system.losesReply = false;
    await it.edit({ isPublic: true });
  });
  await it.is(/^Reconciled/);
  expect(it.system.fields).toEqual({ isPublic: true });
});

test("a field that an update has left out is sent when it comes back", async () => {
  const it = await withFlags({ password: "first", note: "a" });
  for (const want of [{ note: "b" }, { password: "first", note: "b" }]) {
    await it.edit(want);
    await it.is(/^Reconciled/);
    expect(it.system.fields).toEqual(want);
  }
});
