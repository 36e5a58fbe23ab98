import { relative, resolve } from "node:path";

/** Paths in the config, as seen from the working directory. */
export function configPaths(root: string, paths: readonly string[] = []): string[] {
  return paths.map((path) => relative(process.cwd(), resolve(root, path)) || ".");
}
