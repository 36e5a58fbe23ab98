import { defineController } from "kubewright";
import { ConfigMap } from "kubewright/kinds";
import { Item } from "../generated/bench.kubewright.dev/v1/index.js";

const stamp = process.env.BENCH_STAMP;

export default defineController(Item, {
  name: "lists",
  reads: [ConfigMap],
  async reconcile({ metadata, spec: { revision } }, ctx) {
    const found = await ctx.list(ConfigMap, { labelSelector: { item: metadata.name } });
    if (found.length !== 1) throw new Error(`Listed ${found.length} ConfigMaps, and not one.`);
    ctx.status.set({ stamp, revision });
  },
});
