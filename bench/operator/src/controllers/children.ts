import { defineController } from "kubewright";
import { ConfigMap } from "kubewright/kinds";
import { Item } from "../generated/bench.kubewright.dev/v1/index.js";

const stamp = process.env.BENCH_STAMP;

export default defineController(Item, {
  name: "children",
  owns: [ConfigMap],
  async reconcile({ metadata, spec: { revision } }, ctx) {
    for (const suffix of ["-a", "-b"]) {
      await ctx.apply(ConfigMap, { metadata: { name: metadata.name + suffix }, data: { revision: `${revision}` } });
    }
    ctx.status.set({ stamp, revision });
  },
});
