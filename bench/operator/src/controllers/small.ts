import { defineController } from "kubewright";
import { Deployment, Service } from "kubewright/kinds";
import { Item } from "../generated/bench.kubewright.dev/v1/index.js";

const stamp = process.env.BENCH_STAMP;

export default defineController(Item, {
  name: "small",
  owns: [Deployment, Service],
  async reconcile({ metadata, spec: { revision } }, ctx) {
    const labels = { item: metadata.name };
    const containers = [{ name: "app", image: "localhost/app:1", ports: [{ containerPort: 80 }] }];
    const template = { metadata: { labels }, spec: { containers } };
    await ctx.apply(Deployment, { spec: { selector: { matchLabels: labels }, template } });
    await ctx.apply(Service, { spec: { clusterIP: "None", selector: labels, ports: [{ port: 80 }] } });
    ctx.status.set({ stamp, revision });
  },
});
