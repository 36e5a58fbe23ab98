// A project whose WebApp has two versions, with admission and conversion.
import fs from "node:fs";
import { join } from "node:path";
import { generate } from "../../generator/project/generate.js";
import { parseObjects } from "../../tooling/manifest/parse.js";
import { quiet } from "./compile.js";
import { scratch, writeFiles } from "./files.js";

/** v2 calls `replicas` `instances`. */
export function twoVersionCrd(v2 = {}) {
  const [crd] = parseObjects(fs.readFileSync("crds/webapp.yaml", "utf8"), "webapp.yaml");
  const [v1] = crd.spec.versions;
  const renamed = JSON.parse(JSON.stringify(v1).replace('"replicas":', '"instances":'));
  return { ...crd, spec: { ...crd.spec, versions: [v1, { ...renamed, name: "v2", storage: false, ...v2 }] } };
}

export const admissionOf = (limit) => `import { defineAdmission } from "kubewright/webhooks";
import { ConfigMap } from "kubewright/kinds";
import { WebApp } from "../generated/example.kubewright.dev/v1/index.js";

export default defineAdmission(WebApp, {
  reads: [ConfigMap],
  mutate(app) {
    app.metadata.labels ??= {};
    app.metadata.labels["tier"] ??= "web";
  },
  async validate({ spec }, ctx) {
    if (spec.replicas > ${limit}) ctx.invalid("spec.replicas", "Use at most ${limit}.");
    if (!(await ctx.get(ConfigMap, spec.configName))) ctx.warn("There is no such ConfigMap yet.");
  },
});`;

export const CONVERSION = `import { defineConversion, spoke } from "kubewright/webhooks";
import { WebApp } from "../generated/example.kubewright.dev/v1/index.js";
import { WebApp as V2 } from "../generated/example.kubewright.dev/v2/index.js";

export default defineConversion(WebApp, {
  spokes: [
    spoke(V2, WebApp, {
      toHub: ({ spec: { instances, ...spec } = {}, status }) => ({ spec: { ...spec, replicas: instances }, status }),
      fromHub: ({ spec: { replicas, ...spec } = {}, status }) => ({ spec: { ...spec, instances: replicas }, status }),
    }),
  ],
});`;

export const WEBHOOK_FILES = { "src/webhooks/admission.ts": admissionOf(5), "src/webhooks/conversion.ts": CONVERSION };

export async function webhookProject(files = {}, reporter = quiet) {
  const root = join(scratch(), "shop");
  writeFiles(root, { "crds/webapp.json": JSON.stringify(twoVersionCrd()), ...WEBHOOK_FILES, ...files });
  await generate({ root, inputs: [join(root, "crds")], reporter });
  return root;
}
