// What an installed package needs, found as Node would find it.
import { existsSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { readJson } from "../../../generator/project/own-package.js";

type Manifest = Partial<Record<"dependencies" | "optionalDependencies" | "peerDependencies", object>>;

export function packageOf(path: string): { name: string; folder: string } | undefined {
  const [folder, name] = /^.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(path.replaceAll("\\", "/")) ?? [];
  return folder && name ? { name, folder } : undefined;
}

function dependenciesOf(folder: string): string[] {
  const { dependencies, optionalDependencies, peerDependencies } =
    readJson<Manifest>(join(folder, "package.json")) ?? {};
  return Object.keys({ ...dependencies, ...optionalDependencies, ...peerDependencies });
}

/** Undefined for one that is not installed, such as the addon for another platform. */
export function findInstalled(name: string, from: string): string | undefined {
  const folder = join(from, "node_modules", name);
  if (existsSync(folder)) return folder;
  return dirname(from) === from ? undefined : findInstalled(name, dirname(from));
}

/** The real folder of each dependency that is installed, by its name, and written as `packageOf` writes it. */
export function installedDependencies(folder: string): Map<string, string> {
  const found = dependenciesOf(folder).map((name) => [name, findInstalled(name, folder)] as const);
  return new Map(
    found.flatMap(([name, installed]) => (installed ? [[name, realpathSync(installed).replaceAll("\\", "/")]] : [])),
  );
}

/** Whether it installs only on some systems or processors. */
export function isForSomePlatforms(folder: string): boolean {
  const { os, cpu } = readJson<{ os?: unknown; cpu?: unknown }>(join(folder, "package.json")) ?? {};
  return (os ?? cpu) !== undefined;
}

/** The folders of these packages and of all that they depend on, but for kubewright. A link comes with its target. */
export function withDependencies(packages: Iterable<string>): Set<string> {
  const found = new Set(packages);
  for (const folder of found) {
    const real = realpathSync(folder);
    found.add(real);
    for (const name of dependenciesOf(real)) {
      const installed = name === "kubewright" ? undefined : findInstalled(name, real);
      if (installed) found.add(installed);
    }
  }
  return found;
}

export function needsKubewright(folder: string): boolean {
  return [...withDependencies([folder])].some((it) => dependenciesOf(it).includes("kubewright"));
}
