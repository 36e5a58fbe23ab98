import { readFile } from "node:fs/promises";
import { dirname, resolve, sep } from "node:path";
import { loadAll, YAMLException } from "js-yaml";
import { messageOf } from "../../core/errors.js";
import { isObject, type JsonObject } from "../../core/json.js";
import type { ExecConfig } from "./exec-plugin.js";

// The fields have client-node's names, so that its `KubeConfig` is a `Kubeconfig` too.
export interface Cluster {
  readonly server?: string | undefined;
  readonly caFile?: string | undefined;
  readonly caData?: string | undefined;
  readonly skipTLSVerify?: boolean | undefined;
  readonly tlsServerName?: string | undefined;
  readonly proxyUrl?: string | undefined;
  readonly disableCompression?: boolean | undefined;
  /** What the cluster's entry says to an exec plugin. */
  readonly pluginConfig?: unknown;
}

export interface User {
  readonly name: string;
  readonly token?: string | undefined;
  readonly tokenFile?: string | undefined;
  readonly username?: string | undefined;
  readonly password?: string | undefined;
  readonly certFile?: string | undefined;
  readonly certData?: string | undefined;
  readonly keyFile?: string | undefined;
  readonly keyData?: string | undefined;
  readonly exec?: ExecConfig | undefined;
  readonly authProvider?: object | undefined;
  readonly impersonateUser?: string | undefined;
  readonly impersonateUid?: string | undefined;
  readonly impersonateGroups?: readonly string[] | undefined;
  readonly impersonateExtra?: Readonly<Record<string, readonly string[]>> | undefined;
}

export interface Context {
  readonly name: string;
  readonly cluster?: string | undefined;
  readonly user?: string | undefined;
  readonly namespace?: string | undefined;
}

export interface Kubeconfig {
  readonly currentContext: string | undefined;
  readonly contexts: readonly Context[];
  getCluster(name: string): Cluster | null | undefined;
  getUser(name: string): User | null | undefined;
}

/** One mapping in a file. An error names the field, and never quotes its value. */
class Fields {
  readonly #path: string;
  readonly #place: string;
  readonly #values: JsonObject;

  constructor(path: string, place: string, values: unknown) {
    this.#path = path;
    this.#place = place;
    if (!isObject(values ?? {})) throw this.#wrong("", "a mapping");
    this.#values = (values ?? {}) as JsonObject;
  }

  get keys(): string[] {
    return Object.keys(this.#values);
  }

  raw(key: string): unknown {
    return this.#values[key] ?? undefined;
  }

  /** As in Go, empty text is the same as none. */
  text(key: string): string | undefined {
    const value = this.raw(key);
    return value === undefined ? undefined : this.#scalar(key, value) || undefined;
  }

  texts(key: string): string[] {
    return this.#list(key).map((item, index) => this.#scalar(`${key}[${index}]`, item));
  }

  /** A path, which is relative to the kubeconfig's folder. */
  file(key: string): string | undefined {
    const path = this.text(key);
    return path && resolve(dirname(this.#path), path);
  }

  child(key: string): Fields {
    return new Fields(this.#path, `${this.#place}.${key}`, this.raw(key));
  }

  children(key: string): Fields[] {
    return this.#list(key).map((item, index) => new Fields(this.#path, `${this.#place}.${key}[${index}]`, item));
  }

  #list(key: string): unknown[] {
    const value = this.raw(key) ?? [];
    if (!Array.isArray(value)) throw this.#wrong(`.${key}`, "a list");
    return value;
  }

  #scalar(key: string, value: unknown): string {
    if (typeof value === "string" || typeof value === "number" || typeof value === "boolean") return String(value);
    throw this.#wrong(`.${key}`, "text");
  }

  #wrong(step: string, wanted: string): Error {
    const place = (this.#place + step).slice(1) || "its content";
    return new Error(`Cannot read the kubeconfig ${this.#path}: ${place} must be ${wanted}.`);
  }
}

async function readFields(path: string): Promise<Fields> {
  let documents: unknown[];
  try {
    documents = loadAll(await readFile(path, "utf8"), { json: true });
  } catch (error) {
    // A YAML error's own message quotes the file, which holds credentials. So it is no `cause` either.
    const why = error instanceof YAMLException ? `bad YAML on line ${(error.mark?.line ?? 0) + 1}` : messageOf(error);
    throw new Error(`Cannot read the kubeconfig ${path}: ${why}.`);
  }
  return new Fields(path, "", documents[0]);
}

function contextFrom(entry: Fields): Context {
  const fields = entry.child("context");
  return {
    name: entry.text("name") ?? "",
    cluster: fields.text("cluster"),
    user: fields.text("user"),
    namespace: fields.text("namespace"),
  };
}

function clusterFrom(fields: Fields): Cluster {
  const forPlugin = fields.children("extensions").find((it) => it.text("name") === "client.authentication.k8s.io/exec");
  return {
    server: fields.text("server"),
    caFile: fields.file("certificate-authority"),
    caData: fields.text("certificate-authority-data"),
    skipTLSVerify: fields.raw("insecure-skip-tls-verify") === true,
    tlsServerName: fields.text("tls-server-name"),
    proxyUrl: fields.text("proxy-url"),
    disableCompression: fields.raw("disable-compression") === true,
    pluginConfig: forPlugin?.raw("extension"),
  };
}

function execFrom(fields: Fields): ExecConfig {
  const command = fields.text("command");
  return {
    apiVersion: fields.text("apiVersion"),
    command: command?.includes("/") || command?.includes(sep) ? fields.file("command") : command,
    args: fields.texts("args"),
    env: fields.children("env").map((it) => ({ name: it.text("name") ?? "", value: it.text("value") ?? "" })),
    installHint: fields.text("installHint"),
    interactiveMode: fields.text("interactiveMode"),
    provideClusterInfo: fields.raw("provideClusterInfo") === true,
  };
}

function userFrom(name: string, fields: Fields): User {
  const token = fields.text("token");
  const extra = fields.child("as-user-extra");
  return {
    name,
    token,
    tokenFile: fields.file("tokenFile"),
    username: fields.text("username"),
    password: fields.text("password"),
    certFile: fields.file("client-certificate"),
    certData: fields.text("client-certificate-data"),
    keyFile: fields.file("client-key"),
    keyData: fields.text("client-key-data"),
    exec: fields.raw("exec") ? execFrom(fields.child("exec")) : undefined,
    authProvider: fields.raw("auth-provider") as User["authProvider"],
    impersonateUser: fields.text("as"),
    impersonateUid: fields.text("as-uid"),
    impersonateGroups: fields.texts("as-groups"),
    impersonateExtra: Object.fromEntries(extra.keys.map((key) => [key, extra.texts(key)])),
  };
}

/** As in kubectl, the first file to give a name, or the current context, wins. Only entries in use must be complete. */
export async function readKubeconfig(paths: readonly string[]): Promise<Kubeconfig> {
  const files = await Promise.all(paths.map(readFields));
  const entries = (list: string): Fields[] => files.flatMap((file) => file.children(list));
  const named = (list: string, name: string): Fields | undefined =>
    entries(list).find((it) => it.text("name") === name);
  return {
    currentContext: files.map((file) => file.text("current-context")).find(Boolean),
    contexts: entries("contexts").map(contextFrom),
    getCluster(name) {
      const entry = named("clusters", name);
      return entry && clusterFrom(entry.child("cluster"));
    },
    getUser(name) {
      const entry = named("users", name);
      return entry && userFrom(name, entry.child("user"));
    },
  };
}
