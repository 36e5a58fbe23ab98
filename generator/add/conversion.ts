// `kubewright add conversion`: a new conversion, or the spokes that an existing one lacks.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type * as Morph from "ts-morph";
import { InputError } from "../../tooling/manifest/input-error.js";
import type { CrdVersion } from "../crd/model.js";
import { withAllVersions } from "../crd/read-crd.js";
import type { Reporter } from "../crd/read-crds.js";
import { WEBHOOKS_DIR } from "../emit/layout.js";
import { Scaffold, variableFor } from "../emit/scaffold.js";
import { literal, pascalCase } from "../emit/text.js";
import { readTemplate } from "../project/own-package.js";
import { exists, modulesIn } from "../project/stale.js";
import { converterCode } from "./converter-code.js";
import { kindNamed, moduleOf, noSuchKind, type ProjectKind } from "./find-kind.js";
import { newestVersion } from "./newest-version.js";
import {
  atStartOf,
  callsOf,
  freeName,
  importOf,
  inserted,
  type Insertion,
  listIn,
  newImport,
  objectLiteral,
  parseSource,
} from "./source-edits.js";

const SETUP_FILE = "vitest.setup.ts";

interface Found {
  readonly file: Morph.SourceFile;
  readonly call: Morph.CallExpression;
}

/** The version whose class of this kind an expression names. */
function versionOf(
  file: Morph.SourceFile,
  node: Morph.Node | undefined,
  { crd, className }: ProjectKind,
): string | undefined {
  const { module = "", name } = importOf(file, node) ?? {};
  return name === className ? module.split(`/${crd.group}/`)[1]?.split("/")[0] : undefined;
}

function conversionIn(text: string, kind: ProjectKind): Found | undefined {
  const file = parseSource(text);
  const call = callsOf(file, "defineConversion").find((it) => versionOf(file, it.getArguments()[0], kind));
  return call && { file, call };
}

function spokeCode(local: string, version: CrdVersion, hubName: string, hub: CrdVersion, className: string): string {
  const code = (from: CrdVersion, to: CrdVersion): string => converterCode(from, to, variableFor(className), "      ");
  return `\n    spoke(${local}, ${hubName}, {\n      toHub: ${code(version, hub)},\n      fromHub: ${code(hub, version)},\n    }),`;
}

/** Undefined if no spoke is missing. */
function withAllSpokes(
  path: string,
  text: string,
  kind: ProjectKind,
  versions: readonly CrdVersion[],
): string | undefined {
  const { file, call } = conversionIn(text, kind) as Found;
  const [hubClass, options] = call.getArguments();
  const hub = versions.find(({ name }) => name === versionOf(file, hubClass, kind));
  if (!hub) {
    throw new InputError(`${path}: its hub is no longer a version of ${kind.crd.name}. Make another version the hub.`);
  }
  const present = callsOf(file, "spoke").map((it) => versionOf(file, it.getArguments()[0], kind));
  const missing = versions.filter((it) => it !== hub && !present.includes(it.name));
  if (missing.length === 0) return undefined;
  const list = listIn(objectLiteral(options), "spokes");
  if (!list) {
    throw new InputError(
      `${path}: spokes is not written as a list in place, so add ${missing.map(({ name }) => name).join(" and ")} by hand.`,
    );
  }
  const insertions = missing.flatMap((version): Insertion[] => {
    const local = freeName(file, pascalCase(version.name));
    const statement = `import { ${kind.className} as ${local} } from ${literal(moduleOf(kind.crd, version.name))};`;
    return [
      newImport(file, statement),
      atStartOf(list, spokeCode(local, version, hubClass?.getText() ?? "", hub, kind.className)),
    ];
  });
  const importsSpoke = file
    .getImportDeclarations()
    .some((it) => it.getNamedImports().some((named) => named.getName() === "spoke"));
  if (!importsSpoke) insertions.push(newImport(file, 'import { spoke } from "kubewright/webhooks";'));
  return inserted(text, list.getText() === "[]" ? [...insertions, atStartOf(list, "\n  ")] : insertions);
}

/** Has the tests' cluster serve the conversion. Undefined if the file is not as we expect. */
function setupServing(text: string, path: string, variable: string): string | undefined {
  const file = parseSource(text);
  const options = objectLiteral(callsOf(file, "shareTestCluster")[0]?.getArguments()[0]);
  const list = listIn(options, "conversions");
  if (!options || (options.getProperty("conversions") && !list)) return undefined;
  const local = freeName(file, `${variable}Conversion`);
  const statement = `import ${local} from ${literal(`./${path.replace(/\.ts$/, ".js")}`)};`;
  return inserted(text, [
    newImport(file, statement),
    list ? atStartOf(list, `${local}, `) : atStartOf(options, ` conversions: [${local}],`),
  ]);
}

function newFiles(
  root: string,
  kind: ProjectKind,
  versions: readonly CrdVersion[],
  reporter: Reporter,
): Map<string, string> {
  const { crd, name, className } = kind;
  const [path, test] = [`${WEBHOOKS_DIR}/${name}-conversion.ts`, `${WEBHOOKS_DIR}/${name}-conversion.test.ts`];
  if (versions.length < 2) {
    throw new InputError(`${crd.name} has only one version. Add the new one to spec.versions first.`);
  }
  if (exists(root, path)) {
    throw new InputError(`${path} exists, but does not call defineConversion for ${crd.kind}. Move it away.`);
  }
  // A spoke can be deleted with its version. Removing the hub would mean writing every converter again.
  const version = newestVersion(versions).name;
  const scaffold = new Scaffold(readTemplate);
  const empty = scaffold.render("conversion.ts", { className, version, from: moduleOf(crd, version) });
  const files = new Map([[path, withAllSpokes(path, empty, kind, versions) ?? empty]]);
  if (!exists(root, test)) files.set(test, scaffold.render("conversion.test.ts", { name }));

  const setup = exists(root, SETUP_FILE) ? readFileSync(join(root, SETUP_FILE), "utf8") : "";
  if (setup.includes(`/${name}-conversion`)) return files;
  const serving = setupServing(setup, path, variableFor(className));
  if (serving) return files.set(SETUP_FILE, serving);
  reporter.warn(
    `For tests with a cluster, import ${path} in your global setup, and give it to shareTestCluster in conversions.`,
  );
  return files;
}

/** By path from the root. Empty if every version has its spoke. */
export function conversionFiles(
  root: string,
  kinds: readonly ProjectKind[],
  wanted: string,
  reporter: Reporter,
): Map<string, string> {
  const kind = kindNamed(wanted, kinds);
  if (!kind) {
    throw noSuchKind(
      wanted,
      kinds.map(({ crd }) => crd.kind),
      "among the project's CRDs",
    );
  }
  if (!kind.isOwn) throw new InputError(`${kind.crd.name} is in readCrds, so its conversion is its owner's job.`);
  const { versions } = withAllVersions(kind.crd, kind.crd.name);
  for (const path of modulesIn(root, WEBHOOKS_DIR)) {
    const text = readFileSync(join(root, path), "utf8");
    if (!conversionIn(text, kind)) continue;
    const edited = withAllSpokes(path, text, kind, versions);
    return new Map(edited === undefined ? [] : [[path, edited]]);
  }
  return newFiles(root, kind, versions, reporter);
}
