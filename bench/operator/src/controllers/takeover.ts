import { defineController } from "kubewright";
import { Deployment } from "kubewright/kinds";
import { Item } from "../generated/bench.kubewright.dev/v1/index.js";

const stamp = process.env.BENCH_STAMP;

export default defineController(Item, {
  name: "takeover",
  owns: [Deployment],
  takesOver: { fieldManagers: ["go-peer"], lease: "go-peer" },
  async reconcile({ metadata, spec: { revision } }, ctx) {
    const labels = { item: metadata.name };
    const containers = [{ name: "app", image: "localhost/app:1", ports: [{ containerPort: 80 }] }];
    await ctx.apply(Deployment, {
      spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: { containers } } },
    });
    ctx.status.set({ stamp, revision });
  },
});
