import { readFile } from "node:fs/promises";
import type { Clock } from "../../core/clock.js";
import { messageOf } from "../../core/errors.js";
import type { JsonObject } from "../../core/json.js";
import { type Authenticator, AuthProvider } from "./auth-provider.js";
import type { ClusterAccess, Credentials } from "./credentials.js";
import { ExecPlugin, type Identity } from "./exec-plugin.js";
import { impersonationHeaders } from "./impersonation.js";
import { type Cluster, type Kubeconfig, readKubeconfig, type User } from "./kubeconfig-files.js";
import { systemRoots } from "../transport/system-roots.js";

interface Identifier {
  identify(rejected: boolean, cluster: JsonObject, signal?: AbortSignal): Promise<Identity>;
}

interface Choice {
  readonly context: string | undefined;
  readonly clock: Clock;
  readonly env: NodeJS.ProcessEnv;
}

/** Node's own message quotes the path, which may be a credential that was put in the wrong field. */
function readFileOf(field: string, path: string): Promise<string> {
  return readFile(path, "utf8").catch(({ code }: NodeJS.ErrnoException) => {
    throw new Error(`${field} must be the path of a file that can be read (${code}).`);
  });
}

async function readPem(
  field: string,
  file: string | undefined,
  base64: string | undefined,
): Promise<string | undefined> {
  if (file) return readFileOf(field, file);
  return base64 ? Buffer.from(base64, "base64").toString() : undefined;
}

async function ownAuthorization({ tokenFile, token, username, password }: User): Promise<string | undefined> {
  if (tokenFile) return `Bearer ${(await readFileOf("tokenFile", tokenFile)).trim()}`;
  if (username) return `Basic ${Buffer.from(`${username}:${password ?? ""}`).toString("base64")}`;
  return token ? `Bearer ${token.trim()}` : undefined;
}

/** As in kubectl, a plugin is not run for a user who has a token, a password or a certificate. */
function identifierOf(user: User, config: Kubeconfig, clock: Clock): Identifier | undefined {
  const { exec } = user;
  const hasCertificate = (user.certData || user.certFile) && (user.keyData || user.keyFile);
  if (exec) {
    return user.token || user.tokenFile || user.username || hasCertificate ? undefined : new ExecPlugin(exec, clock);
  }
  const custom = (config as { custom_authenticators?: Authenticator[] }).custom_authenticators ?? [];
  return user.authProvider || custom.length > 0 ? new AuthProvider(user, custom) : undefined;
}

/** An ExecCredential's `spec.cluster`. */
function clusterInfo(cluster: Cluster, ca: string | undefined): JsonObject {
  return {
    server: cluster.server,
    "tls-server-name": cluster.tlsServerName,
    "insecure-skip-tls-verify": cluster.skipTLSVerify || undefined,
    "certificate-authority-data": ca && Buffer.from(ca).toString("base64"),
    "proxy-url": cluster.proxyUrl,
    "disable-compression": cluster.disableCompression || undefined,
    config: cluster.pluginConfig ?? null,
  };
}

function serverOf({ server = "" }: Cluster): URL | undefined {
  const url = server.includes("://") ? server : `https://${server}`;
  return /^https?:/i.test(url) && URL.canParse(url) ? new URL(url) : undefined;
}

export async function kubeconfigAccess(source: readonly string[] | object, choice: Choice): Promise<ClusterAccess> {
  const config = Array.isArray(source) ? await readKubeconfig(source) : (source as Kubeconfig);
  const where = Array.isArray(source) ? `The kubeconfig ${source.join(", ")}` : "The KubeConfig";
  const name = choice.context ?? config.currentContext;
  const context = config.contexts.find((candidate) => candidate.name === name);
  if (!context) {
    const known = config.contexts.map((candidate) => candidate.name).join(", ") || "none";
    throw new Error(`${where} has no ${name ? `context "${name}"` : "current context"}. Its contexts: ${known}.`);
  }
  const clusterName = context.cluster ?? "";
  const cluster = config.getCluster(clusterName);
  const server = cluster && serverOf(cluster);
  if (!cluster || !server) {
    throw new Error(`${where} has no cluster "${clusterName}" with a server URL, which context "${name}" needs.`);
  }
  const user = context.user ? config.getUser(context.user) : { name: "anonymous" };
  if (!user) throw new Error(`${where} has no user "${context.user}", which context "${name}" needs.`);

  const impersonation = impersonationHeaders(user);
  const identifier = identifierOf(user, config, choice.clock);
  const needsRoots = server.protocol === "https:" && !cluster.skipTLSVerify && !cluster.caFile && !cluster.caData;
  const roots = needsRoots ? systemRoots(choice.env) : undefined;
  const authenticate = async (rejected: boolean, signal: AbortSignal | undefined): Promise<Credentials> => {
    const ca = await readPem("certificate-authority", cluster.caFile, cluster.caData);
    const identity = await identifier?.identify(rejected, clusterInfo(cluster, ca), signal);
    const authorization = await ownAuthorization(user);
    return {
      headers: { ...identity?.headers, ...(authorization && { authorization }), ...impersonation },
      tls: {
        ca: identity?.ca ?? ca ?? roots,
        cert: identity?.cert ?? (await readPem("client-certificate", user.certFile, user.certData)),
        key: identity?.key ?? (await readPem("client-key", user.keyFile, user.keyData)),
        servername: cluster.tlsServerName || undefined,
        rejectUnauthorized: cluster.skipTLSVerify ? false : undefined,
      },
    };
  };
  return {
    server,
    proxyUrl: cluster.proxyUrl,
    namespace: context.namespace || "default",
    load: (rejected, signal) =>
      authenticate(rejected, signal).catch((error) => {
        throw new Error(`Cannot get credentials for the kubeconfig user "${user.name}": ${messageOf(error).trim()}`);
      }),
  };
}
