import { shareTestCluster } from "kubewright/testing";

export default () => shareTestCluster({ crds: ["crds", "test/fixtures/kinds/crds.yaml"] });
