import { setTimeout } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { defineController } from "kubewright";
import { ConfigMap } from "kubewright/kinds";
import { Item } from "../generated/bench.kubewright.dev/v1/index.js";

let waitMs = Number(process.env.BENCH_WAIT_MS ?? 0);

setFlagsFromString("--expose-gc");
// The suite's signal ends the waiting, and collects the garbage.
process.on("SIGUSR2", () => {
  waitMs = 0;
  runInNewContext("gc()");
});

export default defineController(Item, {
  name: "scale-out",
  owns: [ConfigMap],
  concurrency: 16,
  async reconcile({ metadata, spec: { revision } }, ctx) {
    if (waitMs > 0) await setTimeout(waitMs);
    await ctx.apply(ConfigMap, { metadata: { name: metadata.name }, data: { revision: `${revision}` } });
  },
});
