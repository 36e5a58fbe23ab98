import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { digest, isObject, jsonEqual, type JsonObject } from "../../runtime/core/json.js";
import type { Reporter } from "../crd/read-crds.js";
import type { GeneratedTree } from "../emit/generated-tree.js";
import { CONFIG_FILE, CONTROLLERS_DIR } from "../emit/layout.js";
import { Scaffold, type StubModel } from "../emit/scaffold.js";
import { dependencyOnSelf, readJson, readTemplate } from "./own-package.js";
import { exists, filesBelow } from "./stale.js";

export { stubModel } from "../emit/scaffold.js";

const MAX_NAME_LENGTH = 63;
const NPM_INIT_SCRIPTS = { test: 'echo "Error: no test specified" && exit 1' };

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

/** Whether a file defines a controller for the kind, whatever the user has renamed since. */
function controls(source: string, { group }: StubModel, className: string): boolean {
  const alias = new RegExp(`\\b${className} as (\\w+)`).exec(source)?.[1] ?? className;
  return source.includes(`/${group}/`) && new RegExp(`defineController\\(\\s*(\\w+\\.)?${alias}\\b`).test(source);
}

/** `npm install kubewright` in an empty folder leaves a package.json that no person has written in. */
function isFromNpmInstall(manifest: JsonObject): boolean {
  return Object.keys(manifest).every((key) => key === "dependencies" || key === "devDependencies");
}

/** Whether it is as `npm init` left it, with no sign of code that a change of its module type could break. */
function isFromNpmInit({ main, scripts, dependencies, devDependencies }: JsonObject, root: string): boolean {
  const installed = [dependencies, devDependencies].filter(isObject).flatMap((names) => Object.keys(names));
  return (
    jsonEqual(scripts, NPM_INIT_SCRIPTS) &&
    installed.every((name) => name === "kubewright") &&
    main === "index.js" &&
    !exists(root, main)
  );
}

function projectFiles(
  root: string,
  scaffold: Scaffold,
  crds: readonly string[],
  reporter: Reporter,
): Map<string, string> {
  const files = scaffold.project({ name: projectName(root), crds, kubewright: dependencyOnSelf(root) });
  const ours = JSON.parse(files.get("package.json") as string) as Record<string, JsonObject>;
  for (const path of files.keys()) if (exists(root, path)) files.delete(path);
  const theirs = readJson<Record<string, JsonObject>>(join(root, "package.json"));
  if (!theirs) return files;
  if (isFromNpmInstall(theirs) || isFromNpmInit(theirs, root)) {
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
        `  npm pkg set type=module scripts.test="vitest run" && npm install --save-dev ${tools.join(" ")}`,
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
    if ([...sources.values()].some((source) => controls(source, stub, className))) continue;
    const short = stub.kind.toLowerCase();
    const clashes = stubs.some((other) => other !== stub && other.kind.toLowerCase() === short);
    const name = clashes ? qualifiedName(stub) : short;
    if (exists(root, `${CONTROLLERS_DIR}/${name}.ts`)) continue;
    for (const [path, text] of await scaffold.controller(stub, name, className, crds)) {
      if (!exists(root, path)) files.set(path, text);
    }
  }
  return files;
}
