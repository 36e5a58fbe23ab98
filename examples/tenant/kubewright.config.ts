import type { Config } from "kubewright";

export default {
  name: "tenant",
  crds: ["../../crds/tenant.yaml"],
  // readCrds: ["vendor/crds"], // others' CRDs: types, and no stub
  // namespaces: ["team-a"], // default: all
  // image: { repository: "registry.example.com/tenant" },
} satisfies Config;
