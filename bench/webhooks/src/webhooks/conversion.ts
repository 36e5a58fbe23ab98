import { defineConversion, spoke } from "kubewright/webhooks";
import { Item } from "../generated/bench.kubewright.dev/v1/index.js";
import { Item as V2 } from "../generated/bench.kubewright.dev/v2/index.js";

export default defineConversion(Item, {
  spokes: [
    spoke(V2, Item, {
      toHub: (item) => ({ ...item, spec: item.spec && { ...item.spec, revision: item.spec.serial } }),
      fromHub: (item) => ({ ...item, spec: item.spec && { ...item.spec, serial: item.spec.revision } }),
    }),
  ],
});
