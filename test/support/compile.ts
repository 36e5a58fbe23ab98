import fs from "node:fs";
import { join, relative } from "node:path";
import ts from "typescript";
import { generate } from "../../generator/project/generate.js";
import { scratch } from "./files.js";

const OPTIONS = ts.convertCompilerOptionsFromJson(
  JSON.parse(fs.readFileSync("templates/tsconfig.json.hbs", "utf8")).compilerOptions,
  ".",
).options;
const libraryFiles = new Map();

/** Type-checks a folder under a generated project's settings. Gives the errors' texts by file. */
export function compile(root) {
  if (!fs.existsSync(join(root, "package.json"))) fs.writeFileSync(join(root, "package.json"), '{"type":"module"}');
  const files = ts.sys.readDirectory(root, [".ts"], ["node_modules", "vitest.*"]);
  const host = ts.createCompilerHost(OPTIONS);
  const read = host.getSourceFile;
  host.getSourceFile = (path, ...rest) => {
    if (path.startsWith(root)) return read(path, ...rest);
    if (!libraryFiles.has(path)) libraryFiles.set(path, read(path, ...rest));
    return libraryFiles.get(path);
  };
  const errors = {};
  for (const { file, messageText } of ts.getPreEmitDiagnostics(ts.createProgram(files, OPTIONS, host))) {
    const path = file ? relative(root, file.fileName) : "";
    errors[path] ??= [];
    errors[path].push(ts.flattenDiagnosticMessageText(messageText, "\n"));
  }
  return errors;
}

export const quiet = { warn: () => undefined, progress: () => undefined };

export async function generateFrom(inputs, options = {}) {
  const root = scratch();
  await generate({ root, inputs, reporter: quiet, ...options });
  return root;
}

export function generateCrds(crds, options) {
  return generateFrom([scratch({ "crds.json": JSON.stringify(crds) })], options);
}

/** A module that builds `object` with its generated class. */
export function construction(object) {
  return `import { ${object.kind[0].toUpperCase()}${object.kind.slice(1)} as K } from "./src/generated/${object.apiVersion}/index.js";\nnew K(${JSON.stringify(object)});\n`;
}
