import { shareTestCluster } from "kubewright/testing";
import databaseConversion from "../../examples/database/src/webhooks/database-conversion.js";
import { SITE_CRD } from "../specs/planted-bugs.js";
import { THING_CRD } from "../specs/thing.js";

export default () => {
  // Each project loads this file anew, and they share one cluster.
  if (globalThis.isClusterShared) return undefined;
  globalThis.isClusterShared = true;
  return shareTestCluster({
    crds: [
      "crds",
      "examples/database/crds",
      "examples/postgres/crds",
      "examples/bundle/crds",
      "test/fixtures/kinds/crds.yaml",
      // The server takes up to 30 s to let a kind that came later own children.
      SITE_CRD,
      THING_CRD,
    ],
    conversions: [databaseConversion],
    // Nothing here needs requests to be queued fairly, and it costs CPU on each one.
    apiServerFlags: ["--enable-priority-and-fairness=false"],
  });
};
