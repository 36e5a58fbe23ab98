import type { Config } from "kubewright";

export default {
  name: "bundle",
  crds: ["crds"],
} satisfies Config;
