import { randomUUID } from "node:crypto";
import { defineController } from "kubewright";
import { ConfigMap } from "kubewright/kinds";
import { checkConvergence } from "kubewright/testing";
import { describe, expect, test } from "vitest";
import { Widget } from "../support/kinds.js";

const a = { name: "a" };
const scenario = {
  create: ({ client }) => client.create(Widget, { metadata: a }),
  delete: ({ client }) => client.delete(Widget, a),
};
const finalizer = "test.kubewright.dev/cleanup";
const check = (controller, options) =>
  checkConvergence({ controllers: [defineController(Widget, controller)], scenario, ...options });
const failureOf = (checking) =>
  checking.then(
    () => expect.unreachable("the bug went unnoticed"),
    ({ message }) => message,
  );

describe.concurrent("planted bugs", () => {
  test("a randomly named child that is recorded only in status, and its replay", async () => {
    const buggy = {
      owns: [ConfigMap],
      async reconcile({ status }, ctx) {
        const name = status?.note ?? `child-${randomUUID().slice(0, 8)}`;
        await ctx.apply(ConfigMap, { metadata: { name } });
        ctx.status.set({ note: name });
      },
    };
    const message = await failureOf(check(buggy));
    expect(message).toMatch(
      /after a crash after the write "apply configmaps".*step "create".*a duplicate or leaked ConfigMap: .*has 1 .* this one 2: ConfigMap <sandbox>\/child-/s,
    );
    const [, replay] = /KUBEWRIGHT_FAULT='(.*)'/.exec(message);
    expect(await failureOf(check(buggy, { replay }))).toContain("a duplicate or leaked ConfigMap");
  });

  test("an outside resource that leaks when a crash follows its creation", async () => {
    const databases = new Set();
    const buggy = {
      finalizer,
      reconcile({ status }, ctx) {
        const id = status?.note ?? randomUUID();
        databases.add(id);
        ctx.status.set({ note: id });
      },
      finalize: ({ status }) => void databases.delete(status?.note),
    };
    const invariant = (_, step) => expect(databases.size, "databases").toBe(step === "create" ? 1 : 0);
    const message = await failureOf(check(buggy, { invariant, reset: () => databases.clear() }));
    expect(message).toMatch(
      /a crash before the write "patch widgets\/status".*the invariant does not hold: databases: expected 2 to be 1/s,
    );
  });

  test("a timestamp written to status on every run, even in whole seconds", async () => {
    const message = await failureOf(
      check({ reconcile: (_, ctx) => ctx.status.set({ note: `${new Date().toISOString().slice(0, 19)}Z` }) }),
    );
    expect(message).toMatch(/even without a fault.*a write at rest: .* changed status.note of Widget/s);
  });

  test("cleanup that fails when it runs twice", async () => {
    const buckets = new Set();
    const buggy = {
      finalizer,
      reconcile: ({ metadata }) => void buckets.add(metadata.uid),
      finalize({ metadata }) {
        if (!buckets.delete(metadata.uid)) throw new Error("no such bucket");
      },
    };
    const message = await failureOf(check(buggy, { timeoutMs: 10_000 }));
    expect(message).toMatch(
      /a crash before the write "delete records".*step "delete".*held by its finalizer, has failed \d+ times in a row: no such bucket/s,
    );
  });
});

test("a sound controller passes, and every fault is injected at every write", async () => {
  const sound = {
    finalizer,
    owns: [ConfigMap],
    reconcile: async (_, ctx) => void (await ctx.apply(ConfigMap, { data: { mode: "fast" } })),
    finalize: () => undefined,
  };
  const writes = [
    ...["create:records", "patch:widgets", "apply:configmaps"].map((write) => `create/${write}#1`),
    ...["delete:records", "patch:widgets"].map((write) => `delete/${write}#1`),
  ];
  const faults = writes.flatMap((write) =>
    ["crash-before", "crash-after", "lost-reply", "409", "429", "500"].map((fault) => `${fault}@${write}`),
  );
  const { injected, notReached } = await check(sound);
  const others = ["lagging-watch", "relist", "handover", "hand-edit@create", "hand-delete@create"];
  expect(injected.toSorted()).toEqual([...faults, ...others].sort());
  expect(notReached).toEqual([]);
});
