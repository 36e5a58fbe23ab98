import { execFile } from "node:child_process";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { InputError } from "../../tooling/manifest/input-error.js";
import { readJson } from "./own-package.js";
import { findPackageManager } from "./package-manager.js";

function findCompiler(root: string): string | undefined {
  try {
    const manifest = createRequire(join(root, "package.json")).resolve("typescript/package.json");
    return join(dirname(manifest), readJson<{ bin: { tsc: string } }>(manifest)?.bin.tsc ?? "bin/tsc");
  } catch {
    return undefined;
  }
}

/** Runs the project's own compiler. Gives its errors, or undefined if there are none. */
export function typeErrors(root: string, signal?: AbortSignal): Promise<string | undefined> {
  const compiler = findCompiler(root);
  if (!compiler) {
    const { install } = findPackageManager(root);
    return Promise.reject(new InputError(`TypeScript is not installed in the project. Run: ${install}`));
  }
  return new Promise((resolve) => {
    const args = [compiler, "--project", ".", "--noEmit", "--pretty", "false"];
    // From Node 22 on, tsc would leave a cache in the temporary folder.
    const env = { ...process.env, NODE_DISABLE_COMPILE_CACHE: "1" };
    execFile(
      process.execPath,
      args,
      { cwd: root, env, signal, maxBuffer: 2 ** 26, windowsHide: true },
      (error, stdout, stderr) => {
        resolve(error && !signal?.aborted ? `${stdout}${stderr}`.trim() || error.message : undefined);
      },
    );
  });
}
