import fs from "node:fs";
import { join } from "node:path";
import { InputError } from "../../tooling/manifest/input-error.js";
import { isGenerated } from "../emit/layout.js";

/** The files below `folder`, as paths from `root`. Links are not followed. */
export function filesBelow(root: string, folder: string): string[] {
  if (!fs.existsSync(join(root, folder)) || !fs.statSync(join(root, folder)).isDirectory()) return [];
  return fs.readdirSync(join(root, folder), { withFileTypes: true }).flatMap((entry) => {
    const path = `${folder}/${entry.name}`;
    return entry.isDirectory() ? filesBelow(root, path) : entry.isFile() ? [path] : [];
  });
}

export function exists(root: string, path: string): boolean {
  try {
    return fs.lstatSync(join(root, path), { throwIfNoEntry: false }) !== undefined;
  } catch {
    return false;
  }
}

/** Git may have checked the file out with CRLF. */
function sameText(onDisk: Buffer, wanted: Buffer): boolean {
  return onDisk.equals(wanted) || onDisk.toString().replaceAll("\r\n", "\n") === wanted.toString();
}

/** What must change for the generated files to be `wanted`. Refuses if one of the user's files is in the way. */
export function findStale(
  root: string,
  wanted: ReadonlyMap<string, Buffer>,
  ownPaths: readonly string[],
  command?: string,
): { write: Map<string, Buffer>; remove: string[] } {
  const write = new Map<string, Buffer>();
  for (const [path, contents] of wanted) {
    if (exists(root, path)) {
      const onDisk = fs.lstatSync(join(root, path)).isFile() ? fs.readFileSync(join(root, path)) : undefined;
      if (!onDisk || !isGenerated(onDisk, command)) {
        throw new InputError(
          `${join(root, path)} was not written by this command, and a generated file belongs there. Move it.`,
        );
      }
      if (sameText(onDisk, contents)) continue;
    }
    write.set(path, contents);
  }
  const remove = ownPaths
    .flatMap((path) => (exists(root, path) && fs.lstatSync(join(root, path)).isFile() ? path : filesBelow(root, path)))
    .filter(
      (path) =>
        /\.(ts|yaml)$/.test(path) && !wanted.has(path) && isGenerated(fs.readFileSync(join(root, path)), command),
    );
  return { write, remove: remove.sort() };
}

/** The modules that lie directly in a folder, without tests, in order. */
export function modulesIn(root: string, folder: string): string[] {
  const isModule = (path: string): boolean => /^[^/]+\.[mc]?[jt]s$/.test(path.slice(folder.length + 1));
  return filesBelow(root, folder)
    .filter((path) => isModule(path) && !/\.(test|spec|d)\.\w+$/.test(path))
    .sort();
}
