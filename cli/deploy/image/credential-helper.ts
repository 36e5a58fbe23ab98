import { once } from "node:events";
import { text } from "node:stream/consumers";
import spawn from "cross-spawn";
import { messageOf, systemCodeOf } from "../../../runtime/core/errors.js";
import { InputError } from "../../../tooling/manifest/input-error.js";

const NOT_FOUND = "credentials not found in native keychain";

export interface Login {
  readonly username: string;
  readonly secret: string;
}

export interface HelperCall {
  /** What follows `docker-credential-`. */
  readonly helper: string;
  readonly server: string;
  /** The file that names the helper. */
  readonly file: string;
}

/** Node alone cannot start a helper that is a `.cmd`, as gcloud's is on Windows. */
export async function askHelper(
  { helper, server, file }: HelperCall,
  env: NodeJS.ProcessEnv,
): Promise<Login | undefined> {
  const program = `docker-credential-${helper}`;
  const failure = (why: string): InputError => new InputError(`${file} names ${program} for ${server}, but ${why}.`);
  const child = spawn(program, ["get"], { env, windowsHide: true });
  child.stdin?.on("error", () => undefined).end(server);
  const [stdout, stderr] = await Promise.all([
    child.stdout ? text(child.stdout) : "",
    child.stderr ? text(child.stderr) : "",
    once(child, "close"),
  ]).catch((error: unknown) => {
    throw failure(systemCodeOf(error) === "ENOENT" ? "it is not on PATH" : `it did not start: ${messageOf(error)}`);
  });
  const hasFailed = child.exitCode !== 0;
  if (hasFailed && `${stdout}${stderr}`.includes(NOT_FOUND)) return undefined;
  try {
    const { Username, Secret } = JSON.parse(hasFailed ? "" : stdout) as { Username: string; Secret: string };
    return Secret ? { username: Username, secret: Secret } : undefined;
  } catch {
    // Its standard output may hold a secret, so that is not shown.
    throw failure(stderr.trim() || "it gave no credentials");
  }
}
