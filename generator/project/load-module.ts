import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import {
  build,
  type BuildFailure,
  type BuildOptions,
  formatMessagesSync,
  type OnResolveResult,
  type Plugin,
} from "esbuild";
import { messageOf } from "../../runtime/core/errors.js";
import { own } from "../../runtime/core/json.js";
import { InputError } from "../../tooling/manifest/input-error.js";
import { OWN_PACKAGE, PACKAGE_ROOT } from "./own-package.js";

const bundled = (path: string): OnResolveResult => ({ path, sideEffects: false });

/** Points `kubewright` at the copy that is running, so that one runtime serves the command and the user's code. */
export function ownRuntime(external: boolean): Plugin {
  return {
    name: "kubewright",
    setup(context) {
      context.onResolve({ filter: /^kubewright($|\/)/ }, ({ path }) => {
        const target = own(OWN_PACKAGE.exports, `.${path.slice("kubewright".length)}`);
        if (!target) return undefined;
        const file = join(PACKAGE_ROOT, target);
        return external ? { path: pathToFileURL(file).href, external } : bundled(file);
      });
      if (external) return;
      // esbuild gives a file the settings of the first import to reach it, and a plugin's answer has no tsconfig.
      // So an exported file gets our answer however it is imported, or a race would decide the bundle's bytes.
      const exported = new Set(Object.values(OWN_PACKAGE.exports).map((target) => join(PACKAGE_ROOT, target)));
      context.onResolve({ filter: /^\.\.?\/.*\.js$/ }, ({ path, resolveDir }) => {
        const file = join(resolveDir, path);
        return exported.has(file) ? bundled(file) : undefined;
      });
    },
  };
}

/** Leaves installed packages to Node, by absolute URL, since the bundle lies outside the project. */
const installedPackages: Plugin = {
  name: "installed-packages",
  setup(context) {
    context.onResolve({ filter: /^[^./#]/ }, async ({ path, kind, resolveDir, importer, pluginData }) => {
      if (pluginData || isBuiltin(path)) return undefined;
      const found = await context.resolve(path, { kind, resolveDir, importer, pluginData: true });
      return /[\\/]node_modules[\\/]/.test(found.path)
        ? { path: pathToFileURL(found.path).href, external: true }
        : undefined;
    });
  },
};

export function explainBuildFailure(error: unknown): unknown {
  const { errors } = error as Partial<BuildFailure>;
  return errors ? new InputError(formatMessagesSync(errors, { kind: "error", color: false }).join("").trim()) : error;
}

/** How to compile `entry`, a module's text, into one file that this machine's Node can import from anywhere. */
export function localBundle(root: string, entry: string, outfile: string): BuildOptions {
  return {
    stdin: { contents: entry, resolveDir: root, loader: "ts" },
    absWorkingDir: root,
    outfile,
    bundle: true,
    format: "esm",
    platform: "node",
    target: `node${process.versions.node}`,
    conditions: [],
    sourcemap: "inline",
    logLevel: "silent",
    plugins: [ownRuntime(true), installedPackages],
  };
}

/** Compiles and imports the user's TypeScript. It leaves no file behind. `what` names it in an error. */
export async function importEntry<T>(root: string, entry: string, what: string): Promise<T> {
  const folder = mkdtempSync(join(tmpdir(), "kubewright-"));
  const outfile = join(folder, "project.mjs");
  try {
    const { outputFiles } = await build({ ...localBundle(root, entry, outfile), write: false }).catch((error) =>
      Promise.reject(explainBuildFailure(error)),
    );
    writeFileSync(outfile, outputFiles[0]?.contents ?? "");
    return (await import(pathToFileURL(outfile).href).catch((error: unknown) => {
      throw new InputError(`Loading ${what} failed: ${messageOf(error)}`, { cause: error });
    })) as T;
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
