import { messageOf } from "../../../runtime/core/errors.js";
import { InputError } from "../../../runtime/manifest/input-error.js";
import { onError } from "../../../runtime/retry/retry.js";
import { dockerLogin, type Login, REFRESH_TOKEN_USER } from "./docker-credentials.js";
import { DOCKER_HUB } from "./reference.js";

const MAX_REDIRECTS = 10;
const TIMEOUT_MS = 600_000;
const BACKOFF = { steps: 3, durationMs: 300, factor: 3, jitter: 0.1 };

export interface RegistryRequest {
  readonly method?: string;
  readonly headers?: Readonly<Record<string, string>>;
  readonly body?: Buffer | URLSearchParams;
}

export interface RegistryReply {
  readonly code: number;
  readonly headers: Headers;
  readonly body: Buffer;
  /** Where the reply came from, after redirects. */
  readonly url: URL;
}

const isLoopback = (host: string): boolean => /^(localhost|127\.\d+\.\d+\.\d+|\[::1\])(:\d+)?$/.test(host);
const basic = ({ username, secret }: Login): string =>
  `Basic ${Buffer.from(`${username}:${secret}`).toString("base64")}`;

async function fetchOnce(url: URL, request: RegistryRequest): Promise<RegistryReply> {
  try {
    const response = await fetch(url, { ...request, redirect: "manual", signal: AbortSignal.timeout(TIMEOUT_MS) });
    const body = Buffer.from(await response.arrayBuffer());
    if (response.status >= 500 || response.status === 429) throw new Error(`it answered ${response.status}`);
    return { code: response.status, headers: response.headers, body, url };
  } catch (error) {
    // The query of a signed URL is a credential, so only the host is named.
    throw new InputError(`Cannot reach ${url.host}: ${messageOf((error as Error).cause ?? error)}.`);
  }
}

/** Follows redirects. `authorization`, and a body that is a credential, go to `trusted` and nowhere else. */
async function send(
  start: URL,
  request: RegistryRequest,
  trusted: string,
  authorization: string | undefined,
): Promise<RegistryReply> {
  let url = start;
  for (let hops = 0; hops <= MAX_REDIRECTS; hops++) {
    const home = url.origin === trusted;
    if (!home && request.body instanceof URLSearchParams) {
      throw new InputError(`${start.host} redirected a login to ${url.host}, which was not followed.`);
    }
    const headers = { ...request.headers, ...(home && authorization && { authorization }) };
    const reply = await onError(
      BACKOFF,
      () => true,
      () => fetchOnce(url, { ...request, headers }),
    );
    const location = reply.headers.get("location");
    if (![301, 302, 303, 307, 308].includes(reply.code) || !location) return reply;
    url = new URL(location, url);
  }
  throw new InputError(`${start.host} redirected more than ${MAX_REDIRECTS} times.`);
}

/** A scope holds commas inside its quotes. */
function challengeParameters(header: string): Map<string, string> {
  const pairs = header.matchAll(/(\w+)=(?:"((?:[^"\\]|\\.)*)"|([^\s,]*))/g);
  return new Map(
    [...pairs].map(([, name = "", quoted, bare]) => [
      name.toLowerCase(),
      quoted?.replace(/\\(.)/g, "$1") ?? bare ?? "",
    ]),
  );
}

/** Requests to one registry, which answer its challenges with Docker's credentials. */
export class RegistryHttp {
  readonly host: string;
  /** As Docker does, it speaks plain HTTP to loopback only. */
  readonly origin: string;
  readonly #env: NodeJS.ProcessEnv;
  readonly #authorizations = new Map<string, string>();
  #login: Promise<Login | undefined> | undefined;

  constructor(host: string, env: NodeJS.ProcessEnv = process.env) {
    this.host = host;
    this.origin = new URL(
      isLoopback(host) ? `http://${host}` : `https://${host === DOCKER_HUB ? "registry-1.docker.io" : host}`,
    ).origin;
    this.#env = env;
  }

  /** A token may last only a minute, so every 401 earns one new one. */
  async request(
    target: string | URL,
    scopes: readonly string[],
    request: RegistryRequest = {},
  ): Promise<RegistryReply> {
    const url = new URL(target, this.origin);
    const key = scopes.join(" ");
    const reply = await send(url, request, this.origin, this.#authorizations.get(key));
    // Another host's challenge would get our password sent to a realm of its choosing.
    if (reply.code !== 401 || reply.url.origin !== this.origin) return reply;
    const authorization = await this.#answer(reply.headers.get("www-authenticate") ?? "", scopes);
    if (!authorization) return reply;
    this.#authorizations.set(key, authorization);
    return send(url, request, this.origin, authorization);
  }

  async #answer(challenge: string, scopes: readonly string[]): Promise<string | undefined> {
    this.#login ??= dockerLogin(this.host, this.#env);
    const login = await this.#login;
    if (!/^bearer\b/i.test(challenge)) return login && basic(login);
    const parameters = challengeParameters(challenge);
    const realm = new URL(parameters.get("realm") ?? "", this.origin);
    if (realm.protocol !== "https:" && !(isLoopback(realm.host) && isLoopback(this.host))) {
      throw new InputError(`${this.host} asks for a login at ${realm.origin}, which is not HTTPS.`);
    }
    const service = parameters.get("service");
    const wanted = [...new Set([...scopes, ...(parameters.get("scope")?.split(" ") ?? [])])];
    let reply: RegistryReply;
    if (login?.username === REFRESH_TOKEN_USER) {
      const form = {
        grant_type: "refresh_token",
        refresh_token: login.secret,
        client_id: "kubewright",
        service: service ?? "",
        scope: wanted.join(" "),
      };
      reply = await send(realm, { method: "POST", body: new URLSearchParams(form) }, realm.origin, undefined);
    } else {
      if (service) realm.searchParams.set("service", service);
      for (const scope of wanted) realm.searchParams.append("scope", scope);
      reply = await send(realm, {}, realm.origin, login && basic(login));
    }
    try {
      const { token, access_token } = JSON.parse(reply.body.toString()) as { token?: string; access_token?: string };
      const granted = token || access_token;
      return reply.code === 200 && granted && /^[\x21-\x7e]+$/.test(granted) ? `Bearer ${granted}` : undefined;
    } catch {
      return undefined;
    }
  }
}
