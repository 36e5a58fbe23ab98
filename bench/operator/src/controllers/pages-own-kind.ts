import { defineController } from "kubewright";
import { ConfigMap } from "kubewright/kinds";

export default defineController(ConfigMap, { name: "pages-own-kind", reconcile: () => undefined });
