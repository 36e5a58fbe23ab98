import { execFile } from "node:child_process";
import { chmodSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { InputError } from "../../../tooling/manifest/input-error.js";
import { literal } from "../../../generator/emit/text.js";
import { applyChanges } from "../../../generator/project/write-files.js";
import { modeOf } from "../image/tar.js";
import { USE_DOCKERFILE } from "./addons.js";
import { BUNDLE_FILE } from "./start-file.js";

/**
 * Loads an image's modules away from the project's packages, and starts no operator.
 * Only this shows that a package which catches an addon's failure can really do without it.
 */
export async function assertLoads(root: string, name: string, files: ReadonlyMap<string, Buffer>): Promise<void> {
  const folder = mkdtempSync(join(tmpdir(), "kubewright-"));
  const script = `await import(${literal(pathToFileURL(join(folder, BUNDLE_FILE)).href)}).then(
    () => process.exit(0),
    (error) => process.stderr.write(String(error?.stack ?? error), () => process.exit(1)),
  );`;
  try {
    applyChanges(folder, { write: files, remove: [] });
    for (const [path, contents] of files) chmodSync(join(folder, path), modeOf(contents));
    const args = ["--input-type=module", "--eval", script];
    // pnpm sets NODE_PATH to the project's packages.
    const env = { ...process.env, NODE_PATH: "" };
    await promisify(execFile)(process.execPath, args, { cwd: root, env, windowsHide: true }).catch(
      ({ stderr }: { stderr: string }) => {
        throw new InputError(
          `The program of ${name} does not load as its image would hold it:\n${stderr.trim()}\n${USE_DOCKERFILE}`,
        );
      },
    );
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
