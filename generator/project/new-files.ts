import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { digest, isObject, jsonEqual, type JsonObject } from "../../runtime/core/json.js";
import type { Reporter } from "../crd/read-crds.js";
import type { GeneratedTree } from "../emit/generated-tree.js";
import { CONFIG_FILE, CONTROLLERS_DIR, WEBHOOKS_DIR } from "../emit/layout.js";
import { Scaffold, type StubModel } from "../emit/scaffold.js";
import { dependencyOnSelf, readJson, readTemplate } from "./own-package.js";
import { findPackageManager } from "./package-manager.js";
import { exists, filesBelow, modulesIn } from "./stale.js";

export { stubModel } from "../emit/scaffold.js";

const MAX_NAME_LENGTH = 63;
const INSTALL_FIELDS = ["dependencies", "devDependencies", "packageManager"];
const YARN_INIT_FIELDS = [
  ...INSTALL_FIELDS,
  ..."name version description main repository author license private".split(" "),
];
const INIT_SCRIPTS = { test: 'echo "Error: no test specified" && exit 1' };

function projectName(root: string): string {
  const label = basename(root)
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "-")
    .slice(0, 40)
    .replace(/^[^a-z]+|-$/g, "");
  return label && label !== "kubewright" ? label : "operator";
}

/** For a kind whose name another group has too. */
export function qualifiedName({ kind, group }: Pick<StubModel, "kind" | "group">): string {
  const name = `${kind.toLowerCase()}-${group.replaceAll(".", "-")}`;
  return name.length <= MAX_NAME_LENGTH ? name : `${name.slice(0, MAX_NAME_LENGTH - 8)}${digest(name, 8)}`;
}

/** Whether a file defines a controller or an admission for the kind, whatever the user has renamed since. */
function defines(what: "Controller" | "Admission", source: string, { group }: StubModel, className: string): boolean {
  const alias = new RegExp(`\\b${className} as (\\w+)`).exec(source)?.[1] ?? className;
  return source.includes(`/${group}/`) && new RegExp(`define${what}\\(\\s*(\\w+\\.)?${alias}\\b`).test(source);
}

/** Whether it is as a package manager's `init` or `add` left it, with no sign of code that a change of its module type could break. */
function isUntouched(manifest: JsonObject, root: string): boolean {
  const { main = "index.js", scripts = INIT_SCRIPTS, dependencies, devDependencies } = manifest;
  if (Object.keys(manifest).every((key) => INSTALL_FIELDS.includes(key))) return true;
  const installed = [dependencies, devDependencies].filter(isObject).flatMap((names) => Object.keys(names));
  return (
    // Yarn's `init` writes no script, so there the other fields must show that nobody has written in it.
    (manifest.scripts !== undefined || Object.keys(manifest).every((key) => YARN_INIT_FIELDS.includes(key))) &&
    jsonEqual(scripts, INIT_SCRIPTS) &&
    installed.every((name) => name === "kubewright") &&
    main === "index.js" &&
    !exists(root, main)
  );
}

/** What the package manager needs before it can install. Settings that the user has are left alone. */
function managerFiles(root: string, scaffold: Scaffold, reporter: Reporter): Map<string, string> {
  const { settings, rootMark, folder } = findPackageManager(root);
  const files = new Map<string, string>();
  if (!settings) return files;
  // A package that was already there is a member of the workspace above it, whose settings hold for it.
  const home = folder !== undefined && exists(root, "package.json") ? folder : root;
  if (home === root && rootMark && !exists(root, rootMark)) files.set(rootMark, "");
  const theirs = exists(home, settings.file) ? readFileSync(join(home, settings.file), "utf8") : undefined;
  if (home === root && theirs === undefined) files.set(settings.file, scaffold.render(settings.template, {}));
  else if (!settings.setting.test(theirs ?? "")) {
    reporter.warn(`${settings.file} is yours, so it was left alone. In ${home}, the project needs:\n  ${settings.fix}`);
  }
  return files;
}

function projectFiles(
  root: string,
  scaffold: Scaffold,
  crds: readonly string[],
  reporter: Reporter,
): Map<string, string> {
  const manager = findPackageManager(root);
  const files = scaffold.project({ ...manager, name: projectName(root), crds, kubewright: dependencyOnSelf(root) });
  const ours = JSON.parse(files.get("package.json") as string) as Record<string, JsonObject>;
  for (const path of files.keys()) if (exists(root, path)) files.delete(path);
  for (const [path, text] of managerFiles(root, scaffold, reporter)) files.set(path, text);
  const theirs = readJson<Record<string, JsonObject>>(join(root, "package.json"));
  if (!theirs) return files;
  if (isUntouched(theirs, root)) {
    const { main: _main, type: _type, scripts: _scripts, ...answers } = theirs;
    const dependencies = { ...ours.dependencies, ...theirs.dependencies };
    const { kubewright: _moved, ...devDependencies } = { ...ours.devDependencies, ...theirs.devDependencies };
    files.set(
      "package.json",
      `${JSON.stringify({ ...ours, ...answers, dependencies, devDependencies }, undefined, 2)}\n`,
    );
  } else {
    const tools = Object.entries(ours.devDependencies ?? {}).map(([name, range]) => `"${name}@${range as string}"`);
    reporter.warn(
      "package.json is yours, so it was left alone. The project needs:\n" +
        `  npm pkg set type=module scripts.test="vitest run" && ${manager.addDevDependency} ${tools.join(" ")}`,
    );
  }
  return files;
}

/** The files that the user will own and does not have yet. `crds` are the paths that the stubs' CRDs are in. */
export async function newUserFiles(
  root: string,
  stubs: readonly StubModel[],
  tree: GeneratedTree,
  crds: readonly string[],
  reporter: Reporter,
): Promise<Map<string, string>> {
  const scaffold = new Scaffold(readTemplate);
  const files = exists(root, CONFIG_FILE) ? new Map<string, string>() : projectFiles(root, scaffold, crds, reporter);
  const sources = new Map(
    filesBelow(root, CONTROLLERS_DIR).map((path) => [path, readFileSync(join(root, path), "utf8")]),
  );
  for (const stub of stubs) {
    const className = tree.classNameOf(stub.apiVersion, stub.kind);
    if ([...sources.values()].some((source) => defines("Controller", source, stub, className))) continue;
    const short = stub.kind.toLowerCase();
    const clashes = stubs.some((other) => other !== stub && other.kind.toLowerCase() === short);
    const name = clashes ? qualifiedName(stub) : short;
    if (exists(root, `${CONTROLLERS_DIR}/${name}.ts`)) continue;
    const admissions = modulesIn(root, WEBHOOKS_DIR).filter((path) =>
      defines("Admission", readFileSync(join(root, path), "utf8"), stub, className),
    );
    for (const [path, text] of await scaffold.controller(stub, name, className, crds, admissions)) {
      if (!exists(root, path)) files.set(path, text);
    }
  }
  return files;
}
