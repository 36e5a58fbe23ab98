import { execFile } from "node:child_process";
import { homedir } from "node:os";
import { join } from "node:path";
import { own } from "../../../runtime/core/json.js";
import { InputError } from "../../../runtime/manifest/input-error.js";
import { readJson } from "../../project/own-package.js";
import { DOCKER_HUB } from "./reference.js";

const DOCKER_HUB_KEY = "https://index.docker.io/v1/";
const NOT_FOUND = "credentials not found in native keychain";
/** The user name that marks its secret as an OAuth refresh token. */
export const REFRESH_TOKEN_USER = "<token>";

export interface Login {
  readonly username: string;
  readonly secret: string;
}

interface DockerConfig {
  readonly credHelpers?: Readonly<Record<string, string>>;
  readonly credsStore?: string;
  readonly auths?: Readonly<
    Record<string, Partial<Record<"auth" | "username" | "password" | "identitytoken", string>>>
  >;
}

function askHelper(name: string, server: string, env: NodeJS.ProcessEnv): Promise<Login | undefined> {
  const program = `docker-credential-${name}`;
  return new Promise((resolve, reject) => {
    const child = execFile(program, ["get"], { env }, (error, stdout, stderr) => {
      if (error && `${stdout}${stderr}`.includes(NOT_FOUND)) return resolve(undefined);
      try {
        const { Username, Secret } = JSON.parse(error ? "" : stdout) as { Username: string; Secret: string };
        resolve(Secret ? { username: Username, secret: Secret } : undefined);
      } catch {
        // Its standard output may hold a secret, so that is not shown.
        const why = error?.code === "ENOENT" ? "it is not on PATH" : stderr.trim() || "it gave no credentials";
        reject(new InputError(`Docker's config names ${program} for ${server}, but ${why}.`));
      }
    });
    child.stdin?.on("error", () => undefined).end(server);
  });
}

/** What `docker login` stored for a registry: its helper, else the default store, else the file itself. */
export async function dockerLogin(host: string, env: NodeJS.ProcessEnv): Promise<Login | undefined> {
  const config = readJson<DockerConfig>(join(env.DOCKER_CONFIG || join(homedir(), ".docker"), "config.json")) ?? {};
  const server = host === DOCKER_HUB ? DOCKER_HUB_KEY : host;
  const helper = own(config.credHelpers, server) ?? own(config.credHelpers, host) ?? config.credsStore;
  const helped = helper ? await askHelper(helper, server, env) : undefined;
  if (helped) return helped;

  const hostOf = (key: string): string | undefined => key.replace(/^https?:\/\//, "").split("/")[0];
  const entry =
    own(config.auths, server) ?? Object.entries(config.auths ?? {}).find(([key]) => hostOf(key) === host)?.[1];
  if (entry?.identitytoken) return { username: REFRESH_TOKEN_USER, secret: entry.identitytoken };
  const [username = "", ...rest] = entry?.auth
    ? Buffer.from(entry.auth, "base64").toString().split(":")
    : [entry?.username, entry?.password];
  return username ? { username, secret: rest.join(":") } : undefined;
}
