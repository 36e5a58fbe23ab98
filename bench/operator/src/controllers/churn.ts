import { defineController } from "kubewright";
import { ConfigMap, Secret } from "kubewright/kinds";
import { Item } from "../generated/bench.kubewright.dev/v1/index.js";

// It uses every part of the runtime that remembers something about a resource.
export default defineController(Item, {
  name: "churn",
  owns: [ConfigMap],
  reads: [Secret],
  finalizer: "bench.kubewright.dev/cleanup",
  resyncMs: 3_600_000,
  async reconcile({ metadata, spec: { revision } }, ctx) {
    await ctx.get(Secret, metadata.name);
    await ctx.list(Secret, { labelSelector: { matchLabels: { item: metadata.name } } });
    await ctx.apply(ConfigMap, {});
    ctx.event("Normal", "Applied", metadata.name);
    ctx.status.set({ stamp: "churn", revision });
  },
  finalize: () => undefined,
});
