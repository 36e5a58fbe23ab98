// Installed packages as a node_modules folder of plain files, since an image's layer holds no links.
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";

/** A package's folder, by the name that imports it. */
export type Dependencies = ReadonlyMap<string, string>;

/**
 * Gives each package's folder by its path in the image, so that Node finds for each name what it found before.
 * A package lies at the top unless another has its name there.
 */
export function placePackages(
  wanted: readonly (readonly [name: string, folder: string])[],
  dependenciesOf: (folder: string) => Dependencies,
): Map<string, string> {
  const placed = new Map<string, string>();
  const visible = (from: string, name: string): string | undefined => {
    const found = placed.get(`${from}node_modules/${name}/`);
    return found ?? (from ? visible(from.slice(0, from.lastIndexOf("node_modules/")), name) : undefined);
  };
  const place = (from: string, name: string, folder: string): void => {
    const other = visible(from, name);
    if (other !== folder) placed.set(`${other ? from : ""}node_modules/${name}/`, folder);
  };
  // The bundle imports these by their paths, so a second version may lie in a folder of its own.
  for (const [name, folder] of wanted) {
    if (![...placed.values()].includes(folder)) place(`node_modules/.other-${placed.size}/`, name, folder);
  }
  for (const [path, folder] of placed) {
    for (const [name, dependency] of dependenciesOf(folder)) place(path, name, dependency);
  }
  return placed;
}

/** A package's own files by their paths in it, without addons and what was compiled for them on this machine. */
export function* filesOfPackage(folder: string, prefix = ""): Generator<[string, Buffer]> {
  for (const name of readdirSync(folder).sort()) {
    const isCompiled = name.endsWith(".node") || (name === "build" && existsSync(join(folder, "binding.gyp")));
    if (isCompiled || (name === "node_modules" && !prefix)) continue;
    const path = join(folder, name);
    const stats = statSync(path, { throwIfNoEntry: false });
    if (stats?.isDirectory()) yield* filesOfPackage(path, `${prefix}${name}/`);
    else if (stats) yield [prefix + name, readFileSync(path)];
  }
}
