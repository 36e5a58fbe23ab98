// Reads a kubeconfig that came from a Secret, and so from someone else. Pure.
// Promise: only the fields that are listed here are used, so no program is run and no file is read. A message names a
// field, and never quotes a value.
import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";
import { loadAll, YAMLException } from "js-yaml";
import type { Credentials } from "../../client/auth/credentials.js";
import { portOf } from "../../client/transport/proxy.js";
import { TerminalError } from "../../core/errors.js";
import { isObject, type JsonObject, own } from "../../core/json.js";

/** Two that are equal share a connection. */
export interface Kubeconfig extends Credentials {
  readonly server: string;
  readonly proxyUrl: string | undefined;
}

const ALLOWED: Readonly<Record<"cluster" | "user", readonly string[]>> = {
  cluster: [
    "server",
    "certificate-authority-data",
    "tls-server-name",
    "proxy-url",
    "disable-compression",
    "extensions",
  ],
  user: ["token", "client-certificate-data", "client-key-data", "username", "password", "extensions"],
};

const readsFile = (instead: string): string => `it would read a file of the operator's. Use ${instead}`;
const IMPERSONATES = "it would act as another user. Use that user's own credentials";
const WHY_NOT: Readonly<Record<string, string>> = {
  exec: "it would run a program in the operator's pod. Use a token or a client certificate",
  "auth-provider": "it would use the operator's own identity. Use a token or a client certificate",
  "insecure-skip-tls-verify": "the server would not be checked. Use certificate-authority-data",
  "certificate-authority": readsFile("certificate-authority-data"),
  "client-certificate": readsFile("client-certificate-data"),
  "client-key": readsFile("client-key-data"),
  tokenFile: readsFile("token"),
  as: IMPERSONATES,
  "as-uid": IMPERSONATES,
  "as-groups": IMPERSONATES,
  "as-user-extra": IMPERSONATES,
};

class Refusal extends Error {}

function refuse(problem: string): never {
  throw new Refusal(problem);
}

/** Tools write out fields that they leave unset. */
function isUnset(value: unknown): boolean {
  return !value || (typeof value === "object" && Object.keys(value).length === 0);
}

/** A parser's own message would quote the file. */
function parse(bytes: Uint8Array): JsonObject {
  let documents: unknown[];
  try {
    const text = new TextDecoder(getBOMEncoding(bytes) ?? "utf-8", { fatal: true }).decode(bytes);
    documents = loadAll(text).filter(Boolean);
  } catch (error) {
    refuse(
      error instanceof YAMLException ? `it has bad YAML on line ${(error.mark?.line ?? 0) + 1}` : "it is not UTF-8",
    );
  }
  const [only] = documents;
  if (documents.length !== 1 || !isObject(only)) {
    refuse("it is not one YAML map. Perhaps it was encoded in base64 twice");
  }
  return only;
}

interface Entry {
  readonly name: unknown;
  readonly place: string;
  readonly fields: JsonObject;
}

function entriesOf(file: JsonObject, sort: "cluster" | "user" | "context"): Entry[] {
  const list = file[`${sort}s`] ?? [];
  if (!Array.isArray(list)) refuse(`${sort}s must be a list`);
  return list.map((entry: unknown, index) => {
    const place = `${sort}s[${index}].${sort}`;
    const fields = isObject(entry) ? (entry[sort] ?? {}) : undefined;
    return isObject(entry) && isObject(fields) ? { name: entry.name, place, fields } : refuse(`${place} must be a map`);
  });
}

function assertAllowed({ place, fields }: Entry, allowed: readonly string[]): void {
  const key = Object.keys(fields).find((it) => !allowed.includes(it) && !isUnset(fields[it]));
  if (key === undefined) return;
  const why = own(WHY_NOT, key);
  if (why) refuse(`${place}.${key} is not allowed, because ${why}`);
  // A slip of the hand can turn a credential into a key.
  const name = /^[a-z]+([-_][a-z]+)*$/.test(key) && key.length < 32 ? `the field ${key}` : "a field";
  refuse(`${place} has ${name} that is not allowed. It takes ${allowed.join(", ")}`);
}

function textAt({ place, fields }: Entry, key: string): string | undefined {
  const value = fields[key];
  if (value === undefined || value === null || value === "") return undefined;
  return typeof value === "string" ? value.trim() : refuse(`${place}.${key} must be text. Put it in quotes`);
}

function pemAt(entry: Entry, key: string): string | undefined {
  const encoded = textAt(entry, key);
  const pem = encoded && Buffer.from(encoded, "base64").toString();
  return pem === undefined || pem.includes("-----BEGIN ")
    ? pem
    : refuse(`${entry.place}.${key} must be PEM, in base64`);
}

function isListed(url: URL, servers: readonly string[]): boolean {
  const hosts = [url.hostname, `${url.hostname}:${portOf(url)}`];
  return servers.some((server) =>
    hosts.some((host) => (server.startsWith("*.") ? host.endsWith(server.slice(1)) : host === server)),
  );
}

function urlAt(
  entry: Entry,
  key: string,
  schemes: readonly string[],
  servers: readonly string[] | undefined,
): string | undefined {
  const text = textAt(entry, key);
  if (text === undefined) return undefined;
  const whole = text.includes("://") ? text : `https://${text}`;
  const url = URL.canParse(whole) ? new URL(whole) : undefined;
  const place = `${entry.place}.${key}`;
  if (!url || !schemes.includes(url.protocol.slice(0, -1))) refuse(`${place} must be a URL of ${schemes.join(" or ")}`);
  if (servers && !isListed(url, servers)) refuse(`${place} is not among the controller's remote.servers`);
  return url.href;
}

function authorizationOf(user: Entry): string | undefined {
  const [token, username, password = ""] = ["token", "username", "password"].map((key) => textAt(user, key));
  if (token !== undefined && !/^[\x21-\x7e]+$/.test(token)) {
    refuse(`${user.place}.token has a character that no token has`);
  }
  if (token !== undefined) return `Bearer ${token}`;
  return username && `Basic ${Buffer.from(`${username}:${password}`).toString("base64")}`;
}

function read(file: JsonObject, servers: readonly string[] | undefined): Kubeconfig {
  const [clusters, users, contexts] = [entriesOf(file, "cluster"), entriesOf(file, "user"), entriesOf(file, "context")];
  for (const entry of users) assertAllowed(entry, ALLOWED.user);
  for (const entry of clusters) assertAllowed(entry, ALLOWED.cluster);
  const named = (entries: readonly Entry[], name: unknown, by: string): Entry => {
    const [first, second] = entries.filter((entry) => entry.name === name);
    return first && !second ? first : refuse(`${by} must name exactly one entry`);
  };
  const current = file["current-context"] || (contexts.length === 1 ? contexts[0]?.name : undefined);
  const context = named(contexts, current, "current-context");
  const cluster = named(clusters, context.fields.cluster, `${context.place}.cluster`);
  const user = named(users, context.fields.user, `${context.place}.user`);
  const authorization = authorizationOf(user);
  return {
    server: urlAt(cluster, "server", ["https"], servers) ?? refuse(`${cluster.place}.server is missing`),
    proxyUrl: urlAt(cluster, "proxy-url", ["http", "https", "socks5"], servers),
    headers: authorization ? { authorization } : {},
    tls: {
      ca: pemAt(cluster, "certificate-authority-data"),
      cert: pemAt(user, "client-certificate-data"),
      key: pemAt(user, "client-key-data"),
      servername: textAt(cluster, "tls-server-name"),
    },
  };
}

/** `source` says where it came from, such as `Secret shop/edge`. */
export function readUntrustedKubeconfig(bytes: Uint8Array, source: string, servers?: readonly string[]): Kubeconfig {
  try {
    return read(parse(bytes), servers);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    throw new TerminalError(`The kubeconfig in ${source} was refused: ${error.message}.`, {
      reason: "KubeconfigRefused",
    });
  }
}
