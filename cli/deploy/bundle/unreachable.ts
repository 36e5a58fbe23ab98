// Leaves out of a bundle what the runtime needs only for a declaration that none of its controllers has.
// Only the import by which the runtime starts a feature is replaced, so code that imports such a module itself still gets it.
import { join, resolve, sep } from "node:path";
import type { ImportKind, Plugin } from "esbuild";
import { type Definition, hasInventory } from "../../../runtime/controller/define/definition.js";
import { literal } from "../../../generator/emit/text.js";
import { PACKAGE_ROOT } from "../../../generator/project/own-package.js";
import type { ProjectParts } from "../../../generator/project/parts.js";

interface Feature {
  /** What a controller declares to get it. */
  readonly declaration: string;
  readonly isUsedBy: (definition: Definition) => boolean;
  readonly importedBy: ImportKind;
  /** The function or class that the runtime takes from each, by its path in `runtime`. */
  readonly modules: Readonly<Record<string, string>>;
}

const FEATURES: readonly Feature[] = [
  {
    declaration: "reconcile",
    isUsedBy: () => true,
    importedBy: "import-statement",
    modules: { "controller/controller-runner.js": "ControllerRunner", "operator/leadership.js": "Leadership" },
  },
  {
    declaration: "dynamicKinds, or children outside its namespace",
    isUsedBy: hasInventory,
    importedBy: "dynamic-import",
    modules: { "controller/inventory/start.js": "startInventories" },
  },
  {
    declaration: "remote",
    isUsedBy: ({ remote }) => remote !== undefined,
    importedBy: "dynamic-import",
    modules: { "controller/remote/start.js": "startRemotes" },
  },
  {
    declaration: "workloads",
    isUsedBy: ({ workloads }) => workloads.length > 0,
    importedBy: "dynamic-import",
    modules: {
      "workloads/supervise.js": "superviseWorkloads",
      "workloads/update.js": "updateWorkload",
      "workloads/reload/reload.js": "reloadWorkload",
    },
  },
];

export const RUNTIME = join(PACKAGE_ROOT, "dist", "runtime");

function stubOf(name: string, declaration: string): string {
  const message = `No controller declared ${declaration} when this image was built. Declare the same wherever it runs.`;
  return `export function ${name}() { throw new Error(${literal(message)}); }`;
}

export function withoutUnreachable({ controllers }: ProjectParts): Plugin {
  const stubs = new Map(
    FEATURES.filter(({ isUsedBy }) => !controllers.some(({ controller }) => isUsedBy(controller.definition))).flatMap(
      ({ modules, ...feature }) =>
        Object.entries(modules).map(([path, name]) => [join(RUNTIME, path), { ...feature, name }] as const),
    ),
  );
  return {
    name: "without-unreachable",
    setup(context) {
      context.onResolve({ filter: /^\./ }, ({ path, kind, importer, resolveDir }) => {
        const stub = importer.startsWith(RUNTIME + sep) ? stubs.get(resolve(resolveDir, path)) : undefined;
        if (stub?.importedBy !== kind) return undefined;
        return { path: stub.name, namespace: "unreachable", pluginData: stub.declaration };
      });
      context.onLoad({ filter: /./, namespace: "unreachable" }, ({ path, pluginData }) => ({
        contents: stubOf(path, pluginData as string),
      }));
    },
  };
}
