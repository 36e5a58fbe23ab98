import { defineController } from "kubewright";
import { Deployment } from "kubewright/kinds";
import { withSandbox } from "kubewright/testing";
import { expect, test } from "vitest";
import { Widget } from "../support/kinds.js";

const labels = { app: "web" };
const spec = {
  replicas: 0,
  selector: { matchLabels: labels },
  template: { metadata: { labels }, spec: { containers: [{ name: "web", image: "web:1" }] } },
};

test("a run sees its own scale before the watch delivers it", () =>
  withSandbox(async (sandbox) => {
    const seen = [];
    const controller = defineController(Widget, {
      owns: [Deployment],
      rbac: [{ apiGroups: ["apps"], resources: ["deployments/scale"], verbs: ["patch"] }],
      async reconcile(_, ctx) {
        if (seen.length > 0) return;
        sandbox.operators[0].injector.pauseWatches();
        const { metadata } = await ctx.apply(Deployment, { spec });
        await ctx.client.scale(Deployment, metadata, 1);
        seen.push((await ctx.get(Deployment, metadata.name)).spec.replicas);
      },
    });
    await sandbox.run(controller);
    await sandbox.client.create(Widget, { metadata: { name: "a" } });
    await expect.poll(() => seen).toHaveLength(1);
    expect(seen).toEqual([1]);
  }));
