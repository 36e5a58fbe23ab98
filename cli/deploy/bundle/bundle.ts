import { join, resolve, sep } from "node:path";
import { build, type BuildOptions, type Plugin } from "esbuild";
import { literal } from "../../../generator/emit/text.js";
import { explainBuildFailure, ownRuntime } from "../../../generator/project/load-module.js";
import { PACKAGE_ROOT, portablePath } from "../../../generator/project/own-package.js";
import type { ProjectParts } from "../../../generator/project/parts.js";
import type { Project } from "../../../generator/project/project.js";
import type { Unit } from "../units.js";
import { type Bundle, compact } from "./compact.js";
import { imagePackages } from "./image-packages.js";
import { packageOf } from "./installed.js";
import { projectApiSource } from "./project-api.js";
import { BUNDLE_FILE, START_FILE, startFile } from "./start-file.js";
import { assertLoads } from "./trial-load.js";
import { RUNTIME, withoutUnreachable } from "./unreachable.js";

/** docs/performance.md gives the reason for each. */
const V8_FLAGS = [
  "--min-semi-space-size=4",
  "--max-semi-space-size=4",
  "--heap-growing-percent=25",
  "--no-parallel-scavenge",
  "--no-concurrent-recompilation",
  "--max-inlined-bytecode-size-cumulative=200",
];

/** How Node starts a bundle that lies in `folder`. */
export function nodeArguments(folder: string): string[] {
  return [...V8_FLAGS, `${folder}/${START_FILE}`];
}

/** CommonJS packages expect these. */
const BANNER = `import { createRequire as __createRequire } from "node:module";
const require = __createRequire(import.meta.url);
Object.assign(globalThis, { __filename: import.meta.filename, __dirname: import.meta.dirname });`;

const withoutKubeconfig: Plugin = {
  name: "without-kubeconfig",
  setup(context) {
    // client-node would triple the image's layer, and a pod has no use for it.
    context.onLoad({ filter: /[\\/]runtime[\\/]client[\\/]auth[\\/]kubeconfig\.js$/ }, () => ({
      contents: `export function kubeconfigAccess() {
        throw new Error("This image takes its credentials from the pod. To use a kubeconfig, run: kubewright run");
      }`,
    }));
  },
};

/** Importing a built-in module loads all of its lazy parts, such as `node:http`'s WebSocket. Requiring it does not. */
const requiredBuiltins: Plugin = {
  name: "required-builtins",
  setup(context) {
    context.onResolve({ filter: /^node:/ }, ({ path, kind }) =>
      kind === "import-statement" ? { path, namespace: "builtin", sideEffects: false } : undefined,
    );
    context.onLoad({ filter: /./, namespace: "builtin" }, ({ path }) => ({
      contents: `module.exports = require(${literal(path)});`,
    }));
  },
};

/** esbuild's namespace for a module that stands in for one of the runtime's packages. */
export const PART = "part";

/** prom-client's index also loads its support for clusters and for a push gateway, and six of Node's modules with it. */
const metricTypesOnly: Plugin = {
  name: "metric-types-only",
  setup(context) {
    context.onResolve({ filter: /^prom-client$/ }, ({ path, importer }) =>
      importer.startsWith(RUNTIME + sep) ? { path, namespace: PART } : undefined,
    );
    context.onLoad({ filter: /./, namespace: PART }, () => ({
      contents: ["Counter", "Gauge", "Histogram", "Registry"]
        .map((name) => `export { default as ${name} } from "prom-client/lib/${name.toLowerCase()}.js";`)
        .join("\n"),
      resolveDir: RUNTIME,
    }));
  },
};

export function entryOf(
  { root, config }: Project,
  { controllers, webhooks }: ProjectParts,
  main: "runImage" | "runProjectImage",
): string {
  const { name, namespaces, namespaceSelector, scaleOut, labelSelector, shards, leaderElection } = config;
  const scope = {
    namespaces,
    namespaceSelector,
    scaleOut,
    labelSelector,
    shards,
    leaderElection,
    name,
    webhooks: config.webhooks,
    deployment: config.deployment?.namespace === undefined ? undefined : { namespace: config.deployment.namespace },
  };
  const files = [...controllers, ...webhooks].map(({ file }) => file);
  const imports = files.map((file, index) => `import part${index} from ${literal(`./${file}`)};`);
  const tracing = `import { startTracing } from ${literal(join(RUNTIME, "tracing/start.js"))};
${projectApiSource(root)}`;
  const starts = config.tracing ? ", startTracing: (name, logger) => startTracing(name, logger, projectApi)" : "";
  const list = (parts: readonly { file: string }[]): string =>
    parts.map(({ file }) => `part${files.indexOf(file)}`).join(", ");
  return `import { ${main} } from ${literal(join(RUNTIME, "operator/main.js"))};
${[...(config.tracing ? [tracing] : []), ...imports].join("\n")}
export const start = () => ${main}({ controllers: [${list(controllers)}], webhooks: [${list(webhooks)}]${starts} }, ${literal(scope)});`;
}

/** What every image's bundle has in common. `plugins` decide what becomes of installed packages. */
export function bundleOptions(root: string, entry: string, ...plugins: Plugin[]): BuildOptions & { write: false } {
  return {
    stdin: { contents: entry, resolveDir: root, sourcefile: "entry.js" },
    absWorkingDir: root,
    bundle: true,
    format: "esm",
    platform: "node",
    target: "node20",
    banner: { js: BANNER },
    sourcemap: "linked",
    sourcesContent: false,
    write: false,
    logLevel: "silent",
    // `ws` tries these addons, and works without them.
    external: ["bufferutil", "utf-8-validate"],
    plugins: [ownRuntime(false), metricTypesOnly, ...plugins, requiredBuiltins],
  };
}

/** Where a source lies must not show in the bytes, or a build elsewhere would get another digest. */
function portableSource(root: string, source: string): string {
  if (["builtin", PART, "unreachable"].some((namespace) => source.startsWith(`${namespace}:`))) return source;
  const path = resolve(root, source);
  const found = packageOf(path);
  if (found) return `node_modules/${found.name}${path.slice(found.folder.length).replaceAll("\\", "/")}`;
  const own = portablePath(join(PACKAGE_ROOT, "dist"), path);
  return own.startsWith("..") ? portablePath(root, path) : `node_modules/kubewright/dist/${own}`;
}

/** The files of a unit's image: its controllers with the runtime as one module, and the packages that cannot join it. */
export async function bundleUnit(project: Project, unit: Unit): Promise<Map<string, Buffer>> {
  const { root } = project;
  const holdsBoth = unit.controllers.length > 0 && unit.webhooks.length > 0;
  const packages = await imagePackages(
    root,
    [...unit.controllers, ...unit.webhooks].map(({ file }) => file),
  );
  const { outputFiles, metafile } = await build({
    ...bundleOptions(
      root,
      entryOf(project, unit, holdsBoth ? "runProjectImage" : "runImage"),
      withoutKubeconfig,
      withoutUnreachable(unit),
      packages.plugin,
    ),
    // Node must be able to load the file that is picked of a package that is not bundled.
    ...(packages.files.size > 0 && { conditions: [] }),
    outfile: join(root, BUNDLE_FILE),
    metafile: true,
  }).catch((error) => Promise.reject(explainBuildFailure(error)));

  const text = (ending: string): string => outputFiles.find(({ path }) => path.endsWith(ending))?.text ?? "";
  const map = JSON.parse(text(".map")) as Bundle["map"];
  const sources = map.sources.map((source) => portableSource(root, decodeURIComponent(source)));
  // esbuild names each module in a comment or a key, on a line of its own that the source map does not need.
  const code = text(BUNDLE_FILE).replace(/(?<=^\/\/ ).+$|(?<=^ {2}(?:async )?")[^"\n]+(?="\()/gm, (path) =>
    Object.hasOwn(metafile.inputs, path) ? portableSource(root, path) : path,
  );
  const bundle = await compact({ code, map: { ...map, sources } });
  const files = new Map([
    ...packages.files,
    [START_FILE, startFile()],
    [BUNDLE_FILE, Buffer.from(`${bundle.code}//# sourceMappingURL=${BUNDLE_FILE}.map\n`)],
    [`${BUNDLE_FILE}.map`, Buffer.from(JSON.stringify(bundle.map))],
  ]);
  if (packages.isAnyUsed) await assertLoads(root, unit.name, files);
  return files;
}
