import { defineController } from "kubewright";
import { Bundle } from "../generated/bundle.kubewright.dev/v1/index.js";

export default defineController(Bundle, {
  // The account's rights bound what a Bundle can make.
  dynamicKinds: { groups: "*", only: "serviceAccount" },
  readyCondition: "Ready",

  async reconcile({ spec }, ctx) {
    ctx.readyWhen(...(await ctx.applyAll(spec.objects, { serviceAccount: spec.account })));
    await ctx.prune();
  },
});
