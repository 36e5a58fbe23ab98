// The faults of checkConvergence that strike no single write: a handover, and children that are edited or deleted.
import { randomUUID } from "node:crypto";
import { defineController, Requeue, TerminalError } from "kubewright";
import { ConfigMap, Deployment, Job, PersistentVolumeClaim, Secret, Service } from "kubewright/kinds";
import { checkConvergence } from "kubewright/testing";
import { describe, expect, test } from "vitest";
import { Widget } from "../support/kinds.js";
import { deploymentSpec, jobSpec } from "../support/sandbox.js";

const a = { name: "a" };
const scenario = {
  create: ({ client }) => client.create(Widget, { metadata: a, spec: { text: "one" } }),
  change: ({ client }) => client.patch(Widget, a, { type: "merge", body: { spec: { text: "two" } } }),
  delete: ({ client }) => client.delete(Widget, a),
};
const check = (replay, controller, options) =>
  checkConvergence({ controllers: [defineController(Widget, controller)], scenario, replay, ...options });

describe.concurrent("a handover", () => {
  test("undoes nothing for a sound controller, and brings back nothing that was finalized", async () => {
    const buckets = new Set();
    const sound = {
      owns: [ConfigMap],
      readyCondition: "Ready",
      finalizer: "test.kubewright.dev/cleanup",
      async reconcile({ metadata, spec }, ctx) {
        buckets.add(metadata.namespace);
        await ctx.apply(ConfigMap, { data: { text: spec.text } });
        await ctx.apply(ConfigMap, { metadata: { name: spec.text } });
        await ctx.prune();
      },
      finalize: ({ metadata }) => void buckets.delete(metadata.namespace),
    };
    const invariant = ({ namespace }, step) => expect(buckets.has(namespace), "has a bucket").toBe(step !== "delete");
    expect((await check("handover", sound, { invariant, concurrency: 2 })).injected).toEqual(["handover"]);
  });

  test("shows a rollback that is over by the end of the step", async () => {
    const startsFromScratch = {
      owns: [ConfigMap],
      setup: () => ({ stage: "one" }),
      async reconcile({ spec }, ctx) {
        const { stage } = ctx.deps;
        await ctx.apply(ConfigMap, { data: { stage } });
        ctx.deps.stage = spec.text;
        return stage === spec.text ? undefined : Requeue;
      },
    };
    await expect(check("handover", startsFromScratch)).rejects.toThrow(
      /a handover to a standby.*step "change".*rolled back data.stage of ConfigMap <sandbox>\/a, from "two" to "one".*='handover'/s,
    );
  });
});

describe.concurrent("tampering", () => {
  const soon = { timeoutMs: 10_000 };

  test("shows a controller that gives up on an edited child", async () => {
    const trusting = {
      owns: [ConfigMap],
      async reconcile({ spec }, ctx) {
        const text = (await ctx.get(ConfigMap, "a"))?.data.text ?? spec.text;
        if (!["one", "two"].includes(text)) throw new TerminalError("unknown text");
        await ctx.apply(ConfigMap, { data: { text: spec.text } });
      },
    };
    await expect(check("hand-edit@change", trusting, soon)).rejects.toThrow(
      /an edit by hand.*data.text of ConfigMap \S+ was edited by hand, and has not been put right.*unknown text.*='hand-edit@change'/s,
    );
  });

  test("shows a controller that waits for a child that it should make again", async () => {
    const waiting = {
      owns: [ConfigMap],
      async reconcile({ status }, ctx) {
        if (status?.note === "made") await ctx.require(ConfigMap, "a");
        await ctx.apply(ConfigMap, {});
        ctx.status.set({ note: "made" });
      },
    };
    await expect(check("hand-delete@create", waiting, soon)).rejects.toThrow(
      /a deletion by hand.*ConfigMap \S+ was deleted by hand, and has not been put right.*='hand-delete@create'/s,
    );
  });

  const makesOnce = {
    owns: [ConfigMap, Job, Secret],
    async reconcile({ status }, ctx) {
      if (await ctx.get(ConfigMap, "a")) ctx.keep(ConfigMap, "a");
      else await ctx.apply(ConfigMap, { data: { seed: "yours to edit" } });
      if (status?.note !== "migrated") await ctx.apply(Job, { spec: jobSpec("migrate") });
      ctx.status.set({ note: "migrated" });
      const password = (await ctx.get(Secret, "a"))?.data.password ?? btoa(randomUUID());
      await ctx.apply(Secret, { data: { password } });
    },
  };

  test.each(["hand-edit@create", "hand-delete@create"])("%s spares what is made once", async (fault) => {
    expect(await check(fault, makesOnce)).toEqual({ injected: [], notReached: [fault] });
  });

  const followsItsChildren = {
    owns: [ConfigMap, Deployment, PersistentVolumeClaim, Secret, Service],
    readyCondition: "Ready",
    async reconcile({ spec, status }, ctx) {
      const service = await ctx.apply(Service, { spec: { ports: [{ name: "http", port: 80 }] } });
      const address = await ctx.apply(ConfigMap, { data: { host: service.spec.clusterIP, text: spec.text } });
      await ctx.apply(Secret, { stringData: { user: "admin" } });
      await ctx.apply(PersistentVolumeClaim, {
        spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
      });
      const autoscaled = (await ctx.get(Deployment, "a"))?.spec.replicas;
      ctx.readyWhen(await ctx.apply(Deployment, { spec: deploymentSpec("app", autoscaled) }, { restartOn: [address] }));
      const history = new Set([...(status?.note?.split(" ") ?? []), service.metadata.uid]);
      ctx.status.set({ note: [...history].join(" ") });
    },
  };

  test.each(["hand-edit@create", "hand-delete@create"])(
    "%s allows for addresses, history and autoscaling",
    async (fault) => {
      expect(await check(fault, followsItsChildren)).toEqual({ injected: [fault], notReached: [] });
    },
  );
});
