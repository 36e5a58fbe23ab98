import { defineConversion, spoke } from "kubewright/webhooks";
import { Database as DatabaseV1 } from "../generated/db.kubewright.dev/v1/index.js";
import { Database } from "../generated/db.kubewright.dev/v2/index.js";

// v1 has no priorityClassName. The runtime keeps it in an annotation while an object is read or edited as v1.
export default defineConversion(Database, {
  spokes: [
    spoke(DatabaseV1, Database, {
      toHub: ({ spec: { replicas, ...spec } = {}, status }) => ({ spec: { ...spec, instances: replicas }, status }),
      fromHub: ({ spec: { instances, ...spec } = {}, status }) => ({ spec: { ...spec, replicas: instances }, status }),
    }),
  ],
});
