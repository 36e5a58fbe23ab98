import { defineController, plan } from "kubewright";
import { Namespace, ResourceQuota } from "kubewright/kinds";
import { billing } from "../billing.js";
import { Tenant } from "../generated/example.kubewright.dev/v1/index.js";

export default defineController(Tenant, {
  owns: [Namespace, ResourceQuota],
  readyCondition: "Ready",
  finalizer: "example.kubewright.dev/billing",

  // A run ends at the first step that changes something. The next one starts again from fresh state.
  reconcile: ({ metadata: { name }, spec }, ctx) =>
    plan()
      .checkAll({
        account: () => billing.find(name),
        namespaces: async (_, step) => {
          const wanted = spec.environments.map((environment) => `${name}-${environment}`);
          const found = await Promise.all(wanted.map((namespace) => ctx.get(Namespace, namespace)));
          const leaving = found.find((namespace) => namespace?.metadata.deletionTimestamp);
          return leaving ? step.stop(`Namespace ${leaving.metadata.name} is still being deleted`) : wanted;
        },
      })
      .change("open the billing account", async ({ account, namespaces }, step) => {
        if (account) return { account, namespaces };
        await billing.open(name);
        return step.modified();
      })
      .change("apply the namespaces", async ({ account, namespaces }) => {
        for (const namespace of namespaces) {
          await ctx.apply(Namespace, { metadata: { name: namespace } });
          await ctx.apply(ResourceQuota, {
            metadata: { name: "tenant", namespace },
            spec: { hard: { pods: spec.maxPods } },
          });
        }
        await ctx.prune();
        ctx.status.set({ account, namespaces });
      }),

  // The finalizer goes only after a run that finds nothing left to do.
  finalize: ({ metadata: { name } }) =>
    plan().change("close the billing account", async (_, step) => {
      if (!(await billing.find(name))) return;
      await billing.close(name);
      return step.modified();
    }),
});
