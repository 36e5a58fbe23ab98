import { defineController } from "kubewright";
import { Bundle } from "../generated/bundle.kubewright.dev/v1/index.js";

export default defineController(Bundle, {
  // The account's rights bound what a Bundle can make.
  dynamicKinds: { groups: "*", only: "serviceAccount" },
  // In a target cluster, the kubeconfig's rights do.
  remote: { dynamicKinds: { groups: "*" } },
  readyCondition: "Ready",

  async reconcile({ spec }, ctx) {
    const applied = spec.target
      ? await (await ctx.cluster({ secret: spec.target })).applyAll(spec.objects)
      : await ctx.applyAll(spec.objects, { serviceAccount: spec.account ?? "" });
    ctx.readyWhen(...applied);
    await ctx.prune();
  },
});
