import { readFile } from "node:fs/promises";
import type { RequestOptions } from "node:https";
import { dirname, resolve } from "node:path";
import { KubeConfig, type User } from "@kubernetes/client-node";
import { load as loadYaml, YAMLException } from "js-yaml";
import { messageOf } from "../core/errors.js";
import type { ClusterAccess, Credentials } from "./credentials.js";

type UserWithTokenFile = User & { readonly tokenFile?: string };

interface RawKubeconfig {
  readonly users?: readonly { readonly name?: string; readonly user?: { readonly tokenFile?: string } }[];
}

async function loadFile(path: string): Promise<KubeConfig> {
  const config = new KubeConfig();
  try {
    const raw = loadYaml(await readFile(path, "utf8"), { json: true }) as RawKubeconfig;
    config.loadFromString(JSON.stringify(raw));
    config.makePathsAbsolute(dirname(resolve(path)));
    // client-node ignores `tokenFile`, and looks for a relative plugin in the working directory.
    config.users = config.users.map((user): UserWithTokenFile => {
      const tokenFile = raw.users?.find(({ name }) => name === user.name)?.user?.tokenFile;
      const exec = user.exec as { command?: string } | null | undefined;
      if (exec?.command?.includes("/")) exec.command = resolve(dirname(path), exec.command);
      return tokenFile ? { ...user, tokenFile: resolve(dirname(path), tokenFile) } : user;
    });
    return config;
  } catch (error) {
    // A YAML error's own message quotes the file, which holds credentials. So it is no `cause` either.
    const why = error instanceof YAMLException ? `bad YAML on line ${(error.mark?.line ?? 0) + 1}` : messageOf(error);
    throw new Error(`Cannot read the kubeconfig ${path}: ${why}.`);
  }
}

/** As in kubectl, the first file to give a name, or the current context, wins. */
async function loadFiles(paths: readonly string[]): Promise<KubeConfig> {
  const configs = await Promise.all(paths.map(loadFile));
  const merged = new KubeConfig();
  merged.loadFromOptions({
    clusters: configs.flatMap((config) => config.clusters),
    users: configs.flatMap((config) => config.users),
    contexts: configs.flatMap((config) => config.contexts),
    currentContext: configs.find((config) => config.currentContext)?.currentContext ?? "",
  });
  return merged;
}

async function authenticate(config: KubeConfig, user: UserWithTokenFile): Promise<Credentials> {
  const options: RequestOptions = {};
  try {
    await config.applyToHTTPSOptions(options);
  } catch (error) {
    // A JSON error quotes the plugin's output, which may be a token.
    const why = error instanceof SyntaxError ? "its plugin did not print an ExecCredential" : messageOf(error).trim();
    throw new Error(`Cannot get credentials for the kubeconfig user "${user.name}": ${why}`);
  }
  const headers = Object.fromEntries(
    Object.entries(options.headers ?? {}).map(([name, value]) => [name.toLowerCase(), String(value).trim()]),
  );
  if (options.auth) headers.authorization = `Basic ${Buffer.from(options.auth).toString("base64")}`;
  if (user.tokenFile) headers.authorization = `Bearer ${(await readFile(user.tokenFile, "utf8")).trim()}`;
  const text = (pem: unknown): string | undefined => (pem as Buffer | string | undefined)?.toString();
  const { ca, cert, key, servername, rejectUnauthorized } = options;
  return { headers, tls: { ca: text(ca), cert: text(cert), key: text(key), servername, rejectUnauthorized } };
}

/** Exec plugins learn from this variable which format to print. client-node does not set it. */
function withExecInfo(user: User): User {
  const exec = user.exec as { apiVersion?: string; env?: unknown[] | null } | null | undefined;
  if (!exec) return user;
  const value = JSON.stringify({ apiVersion: exec.apiVersion, kind: "ExecCredential", spec: { interactive: false } });
  return { ...user, exec: { ...exec, env: [{ name: "KUBERNETES_EXEC_INFO", value }, ...(exec.env ?? [])] } };
}

export async function kubeconfigAccess(
  source: readonly string[] | object,
  contextName?: string,
): Promise<ClusterAccess> {
  const config = Array.isArray(source) ? await loadFiles(source) : (source as KubeConfig);
  const where = Array.isArray(source) ? `The kubeconfig ${source.join(", ")}` : "The KubeConfig";
  const name = contextName ?? config.currentContext;
  const context = config.contexts.find((candidate) => candidate.name === name);
  if (!context) {
    const known = config.contexts.map((candidate) => candidate.name).join(", ") || "none";
    throw new Error(`${where} has no ${name ? `context "${name}"` : "current context"}. Its contexts: ${known}.`);
  }
  const cluster = config.getCluster(context.cluster);
  if (!cluster || !URL.canParse(cluster.server)) {
    throw new Error(`${where} has no cluster "${context.cluster}" with a server URL, which context "${name}" needs.`);
  }
  const user = context.user ? config.getUser(context.user) : { name: "anonymous" };
  if (!user) throw new Error(`${where} has no user "${context.user}", which context "${name}" needs.`);

  const withEmptyTokenCache = (): KubeConfig => {
    const fresh = new KubeConfig();
    // client-node builds an agent that we discard, and refuses to for plain HTTP.
    const direct = { ...cluster, server: "https://unused.invalid", proxyUrl: "" };
    fresh.loadFromClusterAndUser(direct, withExecInfo(user));
    const custom = (config as unknown as { custom_authenticators?: never[] }).custom_authenticators ?? [];
    for (const authenticator of custom) fresh.addAuthenticator(authenticator);
    return fresh;
  };
  let authenticator = withEmptyTokenCache();
  return {
    server: new URL(cluster.server),
    proxyUrl: cluster.proxyUrl,
    namespace: context.namespace ?? "default",
    load(rejected) {
      if (rejected) authenticator = withEmptyTokenCache();
      return authenticate(authenticator, user);
    },
  };
}
