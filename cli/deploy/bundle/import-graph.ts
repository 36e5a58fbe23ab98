// The modules that the user's code reaches without going through kubewright.
import { resolve } from "node:path";
import { build, type Plugin } from "esbuild";
import { literal } from "../../../generator/emit/text.js";
import { explainBuildFailure, ownRuntime } from "../../../generator/project/load-module.js";

export interface Import {
  readonly importer: string;
  /** As the importer wrote it. */
  readonly specifier: string;
  /** Undefined for what is not bundled, such as a built-in module. */
  readonly file: string | undefined;
}

export interface ImportGraph {
  readonly files: readonly string[];
  readonly imports: readonly Import[];
}

/** Paths in the answer are absolute, and sorted. Each package's files are the ones that Node would pick. */
export async function importGraphOf(root: string, entries: readonly string[], plugin: Plugin): Promise<ImportGraph> {
  const { metafile } = await build({
    stdin: { contents: entries.map((file) => `import ${literal(`./${file}`)};`).join("\n"), resolveDir: root },
    absWorkingDir: root,
    bundle: true,
    format: "esm",
    platform: "node",
    conditions: [],
    metafile: true,
    write: false,
    logLevel: "silent",
    plugins: [ownRuntime(true), plugin],
  }).catch((error) => Promise.reject(explainBuildFailure(error)));
  const paths = Object.keys(metafile.inputs)
    .filter((path) => path !== "<stdin>")
    .sort();
  return {
    files: paths.map((path) => resolve(root, path)),
    imports: paths.flatMap((importer) =>
      (metafile.inputs[importer]?.imports ?? []).map(({ path, original, external }) => ({
        importer: resolve(root, importer),
        specifier: original ?? path,
        file: external ? undefined : resolve(root, path),
      })),
    ),
  };
}
