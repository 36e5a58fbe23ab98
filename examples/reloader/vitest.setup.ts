import type { Config } from "kubewright";
import { shareTestCluster } from "kubewright/testing";
import config from "./kubewright.config.js";

const { crds = [], readCrds = [] }: Config = config;

// One real control plane serves the whole run. Each test gets a namespace of its own.
export default () => shareTestCluster({ crds: [...crds, ...readCrds] });
