import fs from "node:fs";
import { dirname, join, relative, sep } from "node:path";
import { messageOf } from "../../runtime/core/errors.js";
import { InputError } from "../../tooling/manifest/input-error.js";

export interface Changes {
  /** By path from the root. */
  readonly write: ReadonlyMap<string, Buffer | string>;
  readonly remove: readonly string[];
}

function removeEmptyFolders(folder: string, root: string): void {
  for (; folder.startsWith(root + sep) && fs.existsSync(folder); folder = dirname(folder)) {
    if (fs.lstatSync(folder).isSymbolicLink() || fs.readdirSync(folder).length > 0) return;
    fs.rmdirSync(folder);
  }
}

/**
 * Makes all of the changes or none: contents are staged first, and a failed move undoes those before it.
 * It is synchronous, and holds off Ctrl-C until it is done.
 */
export function applyChanges(root: string, { write, remove }: Changes): void {
  if (write.size + remove.length === 0) return;
  const undo: (() => void)[] = [];
  const makeFolder = (path: string): void => {
    const first = fs.mkdirSync(path, { recursive: true });
    if (first) undo.push(() => fs.rmSync(first, { recursive: true, force: true }));
  };
  const move = (from: string, to: string): void => {
    fs.renameSync(from, to);
    undo.push(() => fs.renameSync(to, from));
  };
  const hold = (): void => undefined;
  process.on("SIGINT", hold).on("SIGTERM", hold);
  try {
    makeFolder(root);
    const stage = fs.mkdtempSync(join(root, ".kubewright-stage-"));
    undo.push(() => fs.rmSync(stage, { recursive: true, force: true }));
    [...write.values()].forEach((contents, index) => fs.writeFileSync(join(stage, `new-${index}`), contents));
    remove.forEach((path, index) => move(join(root, path), join(stage, `removed-${index}`)));
    [...write.keys()].forEach((path, index) => {
      const target = join(root, path);
      if (relative(root, target).split(sep)[0] === "..") throw new Error(`${path} lies outside it`);
      makeFolder(dirname(target));
      if (fs.lstatSync(target, { throwIfNoEntry: false })?.isFile()) move(target, join(stage, `old-${index}`));
      move(join(stage, `new-${index}`), target);
    });
    undo.length = 0;
    fs.rmSync(stage, { recursive: true });
  } catch (error) {
    for (const step of undo.reverse()) step();
    throw new InputError(`Cannot write to ${root}: ${messageOf(error)}. Nothing was changed.`, { cause: error });
  } finally {
    process.off("SIGINT", hold).off("SIGTERM", hold);
  }
  for (const path of remove) removeEmptyFolders(dirname(join(root, path)), root);
}
