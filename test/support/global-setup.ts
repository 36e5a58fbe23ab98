import { rmSync } from "node:fs";
import { shareTestCluster } from "kubewright/testing";

export default async () => {
  const teardown = await shareTestCluster({ crds: ["crds", "test/fixtures/kinds/crds.yaml"] });
  return async () => {
    await teardown();
    rmSync(".scratch/tests", { recursive: true, force: true });
  };
};
