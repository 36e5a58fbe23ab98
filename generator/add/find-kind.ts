// Finds the kind that a user named, and the version of it that the project uses.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { InputError, show } from "../../tooling/manifest/input-error.js";
import type { Config } from "../../runtime/operator/config.js";
import { suggestion } from "../../runtime/schema/nearest.js";
import { type Crd, type CrdVersion, preferredVersion } from "../crd/model.js";
import type { Reporter } from "../crd/read-crds.js";
import { CONTROLLERS_DIR, GENERATED_DIR } from "../emit/layout.js";
import { nameKinds } from "../emit/names.js";
import { type ConfiguredCrd, configuredCrds } from "../project/configured-crds.js";
import { qualifiedName } from "../project/new-files.js";
import { modulesIn } from "../project/stale.js";

export interface ProjectKind extends ConfiguredCrd {
  /** Starts the names of its files. */
  readonly name: string;
  readonly className: string;
}

export async function projectKinds(root: string, config: Config, reporter: Reporter): Promise<ProjectKind[]> {
  const found = await configuredCrds(root, config, reporter);
  return found.map(({ crd, isOwn }) => {
    const short = crd.kind.toLowerCase();
    const clashes = found.some((other) => other.crd !== crd && other.crd.kind.toLowerCase() === short);
    const neighbours = found.filter((other) => other.crd.group === crd.group).map((other) => other.crd.kind);
    const name = clashes ? qualifiedName(crd) : short;
    return { crd, isOwn, name, className: nameKinds(neighbours).get(crd.kind)?.className ?? crd.kind };
  });
}

/** By its kind, its plural or its CRD's name, in any case. */
export function kindNamed(wanted: string, kinds: readonly ProjectKind[]): ProjectKind | undefined {
  const found = kinds.filter(({ crd }) =>
    [crd.kind.toLowerCase(), crd.plural, crd.name].includes(wanted.toLowerCase()),
  );
  if (found.length > 1) {
    throw new InputError(
      `${show(wanted)} could be ${found.map(({ crd }) => crd.name).join(" or ")}. Give one of those.`,
    );
  }
  return found[0];
}

export function noSuchKind(wanted: string, candidates: readonly string[], where: string): InputError {
  return new InputError(`There is no kind ${show(wanted)} ${where}.${suggestion(wanted, candidates)}`);
}

/** How a file in `src/webhooks` imports a version's classes. */
export function moduleOf({ group }: Crd, version: string): string {
  return `../${GENERATED_DIR.slice("src/".length)}/${group}/${version}/index.js`;
}

/** The version that the kind's controller imports, or else the one that a new controller would. */
export function versionInUse(root: string, { crd, className }: ProjectKind): CrdVersion {
  const sources = modulesIn(root, CONTROLLERS_DIR).map((path) => readFileSync(join(root, path), "utf8"));
  const controlling = sources.filter((source) => new RegExp(`defineController\\(\\s*${className}\\b`).test(source));
  const importOfClass = new RegExp(`\\b${className}\\b(?!\\s+as\\b)[^{}]*\\}\\s*from\\s*["']([^"']+)`, "g");
  const importsOf = (source: string): string[] => [...source.matchAll(importOfClass)].map(([, path = ""]) => path);
  const imported = crd.versions.find(({ name }) =>
    controlling.some((source) => importsOf(source).some((path) => path.includes(`/${crd.group}/${name}/`))),
  );
  const version = imported ?? preferredVersion(crd);
  if (!version) throw new InputError(`${crd.name} has no served version. Set served: true.`);
  return version;
}
