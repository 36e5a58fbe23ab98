import type { Config } from "kubewright";

export default {
  name: "database",
  crds: ["crds"],
  readCrds: ["vendor"],
} satisfies Config;
