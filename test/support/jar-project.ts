// A small project with the kind Jar, in a group and a namespace of its own, whose releases a test makes.
import { join } from "node:path";
import { loadProject } from "../../generator/project/project.js";
import { unique } from "./cluster.js";
import { crd, scratch, writeFiles } from "./files.js";

export const FINALIZER = "example.com/jar";
export const object = (properties, more) => ({ type: "object", properties, ...more });
export const integer = { type: "integer" };

export function jarProject({ controller = "reconcile() {}", config = {} } = {}) {
  const name = unique("jar");
  const group = `${name}.example.com`;
  const Jar = { apiVersion: `${group}/v1`, kind: "Jar", plural: "jars", scope: "Namespaced" };
  const root = scratch({
    "kubewright.config.ts": `export default ${JSON.stringify({ name, crds: ["crds"], ...config })};`,
    "src/controllers/jar.ts": `import { defineController } from "kubewright"; import { ConfigMap } from "kubewright/kinds";
      export default defineController(${JSON.stringify(Jar)}, { ${controller} });`,
  });
  /** Writes the next release, and gives the project. `edit` may change its CRD. */
  async function release(version, fields = { size: integer }, edit = (it) => it) {
    writeFiles(root, {
      "package.json": JSON.stringify({ name, version, type: "module" }),
      "crds/jar.json": JSON.stringify(edit(crd({ kind: "Jar", group, spec: object(fields) }))),
    });
    const project = await loadProject(root);
    return { ...project, config: { ...project.config, crds: [join(root, "crds")] } };
  }
  return { name, root, Jar, release, crdName: `jars.${group}`, namespace: `${name}-system` };
}
