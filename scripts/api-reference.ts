// Writes the API reference to docs/api/, or with --check, fails if that is out of date.
import { cpSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { Application, type TypeDocOptions } from "typedoc";
import type { PluginOptions } from "typedoc-plugin-markdown";

const [FRESH, SHIPPED] = [".scratch/api-reference", "docs/api"];

const options: TypeDocOptions & PluginOptions = {
  name: "API reference",
  entryPoints: [
    "runtime/index.ts",
    "runtime/workloads/index.ts",
    "runtime/webhooks/index.ts",
    "testing/index.ts",
    "scripts/controller-types.ts",
  ],
  tsconfig: "tsconfig.json",
  plugin: ["typedoc-plugin-markdown"],
  out: FRESH,
  router: "module",
  flattenOutputFiles: true,
  readme: "none",
  logLevel: "Error",
  skipErrorChecking: true,
  disableSources: true,
  excludeExternals: true,
  excludeInternal: true,
  hidePageHeader: true,
  useCodeBlocks: true,
  expandParameters: true,
  parametersFormat: "table",
  interfacePropertiesFormat: "table",
  classPropertiesFormat: "table",
  typeAliasPropertiesFormat: "table",
  typeDeclarationFormat: "table",
  tableColumnSettings: { hideInherited: true, hideModifiers: true, hideOverrides: true },
};

function pagesIn(folder: string): string {
  return JSON.stringify(readdirSync(folder).map((name) => [name, readFileSync(`${folder}/${name}`, "utf8")]));
}

const typedoc = await Application.bootstrapWithPlugins(options);
const project = await typedoc.convert();
if (!project) throw new Error("TypeDoc could not read the source.");
await typedoc.generateOutputs(project);

if (!process.argv.includes("--check")) {
  rmSync(SHIPPED, { recursive: true, force: true });
  cpSync(FRESH, SHIPPED, { recursive: true });
} else if (pagesIn(FRESH) !== pagesIn(SHIPPED)) throw new Error(`${SHIPPED} is out of date. Run: npm run api`);
