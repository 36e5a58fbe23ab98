import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { own } from "../../../runtime/core/json.js";
import { InputError } from "../../../tooling/manifest/input-error.js";
import { askHelper, type Login } from "./credential-helper.js";
import { DOCKER_HUB } from "./reference.js";

const DOCKER_HUB_KEY = "https://index.docker.io/v1/";
/** The user name that marks its secret as an OAuth refresh token. */
export const REFRESH_TOKEN_USER = "<token>";

type Entry = Partial<Record<"auth" | "username" | "password" | "identitytoken", string>>;

/** Docker's `config.json` and Podman's `auth.json` share this format. */
interface LoginFile {
  readonly credHelpers?: Readonly<Record<string, string>>;
  readonly credsStore?: string;
  readonly auths?: Readonly<Record<string, Entry>>;
}

function textOrNothing(file: string): string {
  try {
    return readFileSync(file, "utf8");
  } catch {
    return "";
  }
}

/** A file that is absent or another user's holds no login. A broken one must not lead to the next file's account. */
function readLoginFile(file: string): LoginFile {
  try {
    return (JSON.parse(textOrNothing(file).trim() || "{}") as LoginFile | null) ?? {};
  } catch {
    // The parser's own message would quote the file.
    throw new InputError(`${file} is not valid JSON. Mend it, or remove it and log in again.`);
  }
}

function loginIn(entry: Entry | undefined): Login | undefined {
  if (entry?.identitytoken) return { username: REFRESH_TOKEN_USER, secret: entry.identitytoken };
  const [username = "", ...rest] = entry?.auth
    ? Buffer.from(entry.auth, "base64").toString().split(":")
    : [entry?.username, entry?.password];
  return username ? { username, secret: rest.join(":") } : undefined;
}

function hostIn(key: string): string | undefined {
  const [host] = key.replace(/^https?:\/\//, "").split("/");
  return host === "index.docker.io" || host === "registry-1.docker.io" ? DOCKER_HUB : host;
}

const homeIn = (env: NodeJS.ProcessEnv): string => (process.platform !== "win32" && env.HOME) || homedir();

/** What `docker login` stored for a registry: its helper, else the default store, else the file itself. */
export async function dockerLogin(host: string, env: NodeJS.ProcessEnv): Promise<Login | undefined> {
  const file = join(env.DOCKER_CONFIG || join(homeIn(env), ".docker"), "config.json");
  const { credHelpers, credsStore, auths } = readLoginFile(file);
  const server = host === DOCKER_HUB ? DOCKER_HUB_KEY : host;
  const helper = own(credHelpers, server) ?? own(credHelpers, host) ?? credsStore;
  const helped = helper ? await askHelper({ helper, server, file }, env) : undefined;
  return (
    helped ??
    loginIn(own(auths, server) ?? Object.entries(auths ?? {}).find(([key]) => hostIn(key) === hostIn(host))?.[1])
  );
}

function podmanFiles(env: NodeJS.ProcessEnv): string[] {
  if (env.REGISTRY_AUTH_FILE) return [env.REGISTRY_AUTH_FILE];
  const untilReboot = env.XDG_RUNTIME_DIR
    ? join(env.XDG_RUNTIME_DIR, "containers")
    : `/run/containers/${process.getuid?.() ?? 0}`;
  const lasting = [env.XDG_CONFIG_HOME, join(homeIn(env), ".config")].flatMap((it) =>
    it ? join(it, "containers") : [],
  );
  return [untilReboot, ...lasting].map((folder) => join(folder, "auth.json"));
}

/** What `podman login` or `skopeo login` stored. A login may be for a part of a registry, and the narrowest wins. */
export async function podmanLogin(host: string, path: string, env: NodeJS.ProcessEnv): Promise<Login | undefined> {
  const parts = [host, ...path.split("/")];
  const narrowestFirst = parts.map((_, index) => parts.slice(0, parts.length - index).join("/"));
  for (const file of podmanFiles(env)) {
    const { credHelpers, auths } = readLoginFile(file);
    const helper = own(credHelpers, host);
    const helped = helper ? await askHelper({ helper, server: host, file }, env) : undefined;
    // The path in a key that is a URL is the API's, and not a part of the registry.
    const aliases = Object.keys(auths ?? {}).filter(
      (key) => hostIn(key) === hostIn(host) && /^https?:\/\/|^[^/]*$/.test(key),
    );
    const login = helped ?? [...narrowestFirst, ...aliases].map((key) => loginIn(own(auths, key))).find(Boolean);
    if (login) return login;
  }
  return undefined;
}
