import { existsSync, readFileSync } from "node:fs";
import { basename, dirname, join, relative, resolve, sep } from "node:path";
import { fileURLToPath } from "node:url";

function findPackageRoot(): string {
  let folder = dirname(fileURLToPath(import.meta.url));
  while (!existsSync(join(folder, "package.json"))) folder = dirname(folder);
  return folder;
}

/** The folder of this copy of kubewright. */
export const PACKAGE_ROOT = findPackageRoot();

export function readJson<T>(path: string): T | undefined {
  try {
    return JSON.parse(readFileSync(path, "utf8")) as T;
  } catch {
    return undefined;
  }
}

export const OWN_PACKAGE = readJson(join(PACKAGE_ROOT, "package.json")) as {
  readonly version: string;
  readonly exports: Readonly<Record<string, string>>;
};

export function readTemplate(name: string): string {
  return readFileSync(join(PACKAGE_ROOT, "templates", `${name}.hbs`), "utf8");
}

/** `to` as seen from `from`, with forward slashes. */
export function portablePath(from: string, to: string): string {
  return relative(from, to).split(sep).join("/") || ".";
}

/** The dependency by which a project in `root` gets kubewright from wherever this copy came from. */
export function dependencyOnSelf(root: string): string {
  if (basename(dirname(PACKAGE_ROOT)) !== "node_modules") return `file:${portablePath(root, PACKAGE_ROOT)}`;
  // npx also installs into a folder with a package.json that records the source.
  const installer = dirname(dirname(PACKAGE_ROOT));
  const manifest = readJson<Partial<Record<string, Record<string, string>>>>(join(installer, "package.json"));
  const spec = manifest?.dependencies?.kubewright ?? manifest?.devDependencies?.kubewright;
  if (spec?.startsWith("file:")) return `file:${portablePath(root, resolve(installer, spec.slice("file:".length)))}`;
  // A URL's password must not be copied into a file that will be committed.
  return spec?.replace(/^((?:git\+)?https?:\/\/)[^/@]*@/, "$1") ?? `file:${portablePath(root, PACKAGE_ROOT)}`;
}
