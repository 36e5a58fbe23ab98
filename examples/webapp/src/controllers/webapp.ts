import { defineController } from "kubewright";
import { ConfigMap, Deployment, Service } from "kubewright/kinds";
import { connectDns } from "../dns.js";
import { WebApp } from "../generated/example.kubewright.dev/v1/index.js";

export default defineController(WebApp, {
  owns: [Deployment, Service],
  reads: [ConfigMap],
  readyCondition: "Ready",
  finalizer: "example.kubewright.dev/cleanup",
  setup: async ({ signal }) => ({ dns: await connectDns(signal) }),

  async reconcile(app, ctx) {
    const { image, replicas, configName } = app.spec;
    const labels = { app: app.metadata.name };
    const config = await ctx.require(ConfigMap, configName);

    const container = { name: "app", image, envFrom: [{ configMapRef: { name: configName } }] };
    const template = { metadata: { labels }, spec: { containers: [container] } };
    const deployment = await ctx.apply(
      Deployment,
      { spec: { replicas, selector: { matchLabels: labels }, template } },
      { restartOn: [config] },
    );
    await ctx.apply(Service, { spec: { selector: labels, ports: [{ port: 80 }] } });
    await ctx.prune();
    await ctx.deps.dns.upsert(`${app.metadata.name}.${app.metadata.namespace}`);

    ctx.status.set({ readyReplicas: deployment.status?.readyReplicas ?? 0 });
    ctx.readyWhen(deployment);
  },

  async finalize(app, ctx) {
    await ctx.deps.dns.remove(`${app.metadata.name}.${app.metadata.namespace}`);
  },
});
