import { defineController } from "kubewright";
import { ConfigMap } from "kubewright/kinds";
import { Item } from "../generated/bench.kubewright.dev/v1/index.js";

const stamp = process.env.BENCH_STAMP;

export default defineController(Item, {
  name: "crowded",
  owns: [ConfigMap],
  reads: [ConfigMap],
  async reconcile({ metadata, spec: { revision } }, ctx) {
    const { data } = await ctx.require(ConfigMap, `${metadata.name}-input`);
    await ctx.apply(ConfigMap, { metadata: { name: `${metadata.name}-copy` }, data });
    ctx.status.set({ stamp, revision });
  },
});
