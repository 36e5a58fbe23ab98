import { shareTestCluster } from "kubewright/testing";

export default () => shareTestCluster({ crds: ["crds", "examples/database/crds", "test/fixtures/kinds/crds.yaml"] });
