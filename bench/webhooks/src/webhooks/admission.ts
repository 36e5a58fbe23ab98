import { defineAdmission } from "kubewright/webhooks";
import { Item } from "../generated/bench.kubewright.dev/v1/index.js";

export default defineAdmission(Item, {
  mutate({ metadata }) {
    metadata.labels = { ...metadata.labels, tier: "standard" };
  },
  validate({ spec }, ctx) {
    for (const [index, { weight = 0 }] of (spec.entries ?? []).entries()) {
      if (weight < 0) ctx.invalid(`spec.entries[${index}].weight`, "It is negative.");
    }
  },
});
