import type { Config } from "kubewright";

export default {
  name: "reloader",
  readCrds: ["vendor"],
  combined: true, // the controllers share one cache of ConfigMaps
} satisfies Config;
