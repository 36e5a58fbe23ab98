import type { Config } from "kubewright";

export default {
  name: "webapp",
  crds: ["../../crds/webapp.yaml"],
  // readCrds: ["vendor/crds"], // others' CRDs: types, and no stub
  // namespaces: ["team-a"], // default: all
  // image: { repository: "registry.example.com/webapp" },
} satisfies Config;
