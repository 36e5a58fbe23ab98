import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, relative, resolve, sep } from "node:path";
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

/** `folder`, and then each one above it. */
export function foldersUpFrom(folder: string): string[] {
  return dirname(folder) === folder ? [folder] : [folder, ...foldersUpFrom(dirname(folder))];
}

/** The folders whose package.json may record where this copy came from. npx and dlx write one too. */
function possibleInstallers(): string[] {
  // Under Plug'n'Play, this copy lies in Yarn's cache, and `pnpapi` is a file of the project.
  if (process.versions.pnp) return [dirname(createRequire(import.meta.url).resolve("pnpapi"))];
  if (!PACKAGE_ROOT.split(sep).includes("node_modules")) return [];
  // pnpm can link a package from a store outside the project, and the command's own path then shows the project.
  return [PACKAGE_ROOT, resolve(process.argv[1] ?? ".")].flatMap(foldersUpFrom);
}

/** The folder that installed this copy, and the dependency as it stands in its package.json. */
export function findInstaller(): { folder: string; spec: string } | undefined {
  for (const folder of possibleInstallers()) {
    const manifest = readJson<Partial<Record<string, Record<string, string>>>>(join(folder, "package.json"));
    const spec = manifest?.dependencies?.kubewright ?? manifest?.devDependencies?.kubewright;
    if (spec !== undefined) return { folder, spec };
  }
  return undefined;
}

/** The dependency by which a project in `root` gets kubewright from wherever this copy came from. */
export function dependencyOnSelf(root: string): string {
  const { folder, spec } = findInstaller() ?? { folder: PACKAGE_ROOT, spec: "file:." };
  // Yarn records a path as it was typed, with no protocol.
  const [, path] = /^(?:file:|(?=\.{0,2}[\\/]|\w:[\\/]|[^:]+\.tgz$))(.+)/.exec(spec) ?? [];
  if (path) return `file:${portablePath(root, resolve(folder, path))}`;
  // A URL's password must not be copied into a file that will be committed.
  return spec.replace(/^((?:git\+)?https?:\/\/)[^/@]*@/, "$1");
}
