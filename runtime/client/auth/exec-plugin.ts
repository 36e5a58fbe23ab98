import { once } from "node:events";
import type { Socket } from "node:net";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { isatty } from "node:tty";
import spawn from "cross-spawn";
import type { Clock } from "../../core/clock.js";
import { systemCodeOf } from "../../core/errors.js";
import { isObject, type JsonObject } from "../../core/json.js";

export interface ExecConfig {
  readonly apiVersion?: string | undefined;
  readonly command?: string | undefined;
  readonly args?: readonly string[] | null | undefined;
  readonly env?: readonly { readonly name: string; readonly value: string }[] | null | undefined;
  readonly installHint?: string | undefined;
  readonly interactiveMode?: string | undefined;
  readonly provideClusterInfo?: boolean | undefined;
}

/** What a plugin or an auth provider says of who we are. */
export interface Identity {
  readonly headers: Readonly<Record<string, string>>;
  readonly ca?: string | undefined;
  readonly cert?: string | undefined;
  readonly key?: string | undefined;
}

interface Issued {
  readonly identity: Identity;
  readonly expiresAtMs: number;
}

const QUOTED_STDERR_CHARACTERS = 2000;

function parseCredential(output: string): Issued {
  let parsed: unknown;
  try {
    parsed = JSON.parse(output);
  } catch {
    // The parser's message would quote the output, which may be a token.
  }
  if (!isObject(parsed) || !isObject(parsed.status)) throw new Error("its plugin did not print an ExecCredential");
  const { status } = parsed;
  const [token, cert, key, expiry] = ["token", "clientCertificateData", "clientKeyData", "expirationTimestamp"].map(
    (field) => (typeof status[field] === "string" && status[field]) || undefined,
  );
  if (!token && !cert) throw new Error("its plugin printed neither a token nor a client certificate");
  return {
    identity: { headers: token ? { authorization: `Bearer ${token.trim()}` } : {}, cert, key },
    // A time that cannot be read is NaN, which is never in the future.
    expiresAtMs: expiry ? Date.parse(expiry) : Infinity,
  };
}

/** What the plugin prints. Its stderr shows as it comes, since a login may print a code there and wait. */
async function run(config: ExecConfig, cluster: JsonObject, signal: AbortSignal | undefined): Promise<string> {
  const { apiVersion, command, installHint } = config;
  if (!command) throw new Error("its exec section names no command");
  const interactive = config.interactiveMode !== "Never" && isatty(0);
  const spec = { interactive, ...(config.provideClusterInfo && { cluster }) };
  const env = {
    ...process.env,
    ...Object.fromEntries((config.env ?? []).map(({ name, value }) => [name, value])),
    KUBERNETES_EXEC_INFO: JSON.stringify({ apiVersion, kind: "ExecCredential", spec }),
  };
  // Windows starts a `.cmd` file only through cmd.exe. cross-spawn quotes each argument so that it stays text there.
  const child = spawn(command, config.args ?? [], {
    env,
    signal,
    windowsHide: true,
    stdio: interactive ? ["inherit", "pipe", "inherit"] : ["ignore", "pipe", "pipe"],
  });
  let complaint = "";
  child.stderr?.setEncoding("utf8").on("data", (chunk: string) => {
    process.stderr.write(chunk);
    complaint = (complaint + chunk).slice(-QUOTED_STDERR_CHARACTERS);
  });
  try {
    const [output] = await Promise.all([text(child.stdout as Readable), once(child, "exit")]);
    if (child.exitCode === 0) return output;
    const ending = child.signalCode ?? `code ${child.exitCode}`;
    throw new Error(`its plugin ${command} ended with ${ending}. ${complaint}`);
  } catch (error) {
    child.stdout?.destroy();
    if (systemCodeOf(error) !== "ENOENT") throw error;
    throw new Error(`its plugin ${command} was not found. ${installHint ?? "Install it, or put it on the PATH."}`);
  } finally {
    // A browser that the plugin opened may keep this pipe for hours.
    (child.stderr as Socket | null)?.unref();
  }
}

/** A kubeconfig's credential plugin. It runs again only once its credential has expired or been refused. */
export class ExecPlugin {
  readonly #config: ExecConfig;
  readonly #clock: Clock;
  #issued: Issued | undefined;

  constructor(config: ExecConfig, clock: Clock) {
    this.#config = config;
    this.#clock = clock;
  }

  /** `cluster` is shown to a plugin that has `provideClusterInfo`. */
  async identify(rejected: boolean, cluster: JsonObject, signal?: AbortSignal): Promise<Identity> {
    if (rejected) this.#issued = undefined;
    if (this.#issued && this.#clock.now() < this.#issued.expiresAtMs) return this.#issued.identity;
    this.#issued = parseCredential(await run(this.#config, cluster, signal));
    return this.#issued.identity;
  }
}
