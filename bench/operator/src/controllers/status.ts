import { defineController } from "kubewright";
import { Item } from "../generated/bench.kubewright.dev/v1/index.js";

const stamp = process.env.BENCH_STAMP;

export default defineController(Item, {
  name: "status",
  reconcile: ({ spec: { revision } }, ctx) => ctx.status.set({ stamp, revision }),
});
