import type { Config } from "kubewright";
import { shareTestCluster } from "kubewright/testing";
import config from "./kubewright.config.js";

const { crds = [], readCrds = [] }: Config = config;

// One real control plane serves the whole run, and starts when a test first asks for a sandbox.
export default () => shareTestCluster({ crds: [...crds, ...readCrds], lazy: true });
