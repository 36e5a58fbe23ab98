import { randomBytes } from "node:crypto";
import { defineController, Unchanged } from "kubewright";
import { ConfigMap, PersistentVolumeClaim, Pod, Secret, Service, StatefulSet } from "kubewright/kinds";
import { Counter } from "prom-client";
import { keepPrimary } from "../failover.js";
import { Database } from "../generated/db.kubewright.dev/v2/index.js";
import { ServiceMonitor } from "../generated/monitoring.coreos.com/v1/index.js";
import { DATABASE_LABEL, monitor, podsService, primaryService, statefulSet } from "../objects.js";
import { growClaims } from "../storage.js";

export default defineController(Database, {
  owns: [StatefulSet, Secret, ConfigMap, Service, { of: ServiceMonitor, optional: true }],
  writes: [
    { of: Pod, labelSelector: DATABASE_LABEL, verbs: ["update"] },
    { of: PersistentVolumeClaim, labelSelector: DATABASE_LABEL, verbs: ["update"] },
  ],
  pods: ["exec"],
  readyCondition: "Ready",
  setup: ({ registry }) => ({
    failovers: new Counter({ name: "database_failovers_total", help: "Replicas promoted.", registers: [registry] }),
  }),

  async reconcile(db, ctx) {
    if (db.spec.paused) return Unchanged;
    // This comes first, so that a mistake in the spec cannot hold up a failover.
    const result = await keepPrimary(db, ctx);

    const password = randomBytes(24).toString("base64url");
    await ctx.apply(Secret, { stringData: { password } }, { once: ["stringData.password"] });
    const settings = await ctx.apply(ConfigMap, { data: db.spec.parameters });
    await ctx.apply(Service, podsService(db));
    await ctx.apply(Service, primaryService(db));
    if (ctx.has(ServiceMonitor)) await ctx.apply(ServiceMonitor, monitor(db));

    await growClaims(db, ctx);
    // A larger claim template is an immutable change, for which the StatefulSet is made again around its pods.
    ctx.readyWhen(await ctx.apply(StatefulSet, statefulSet(db), { restartOn: [settings], recreate: "orphan" }));
    return result;
  },
});
