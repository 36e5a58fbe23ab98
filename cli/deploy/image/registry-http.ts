import { InputError } from "../../../tooling/manifest/input-error.js";
import type { Login } from "./credential-helper.js";
import { dockerLogin, podmanLogin, REFRESH_TOKEN_USER } from "./docker-credentials.js";
import type { Reference } from "./reference.js";
import { challengesIn } from "./registry-challenges.js";
import { describeReply } from "./registry-reasons.js";
import {
  type RegistryOptions,
  type RegistryReply,
  type RegistryRequest,
  RegistryTransport,
} from "./registry-transport.js";

export interface AnsweredReply extends RegistryReply {
  /** What the token service said, if it gave no token for this reply's challenge. */
  readonly refusal?: RegistryReply;
}

const encoded = ({ username, secret }: Login): string => Buffer.from(`${username}:${secret}`).toString("base64");
const basic = (login: Login): string => `Basic ${encoded(login)}`;

function tokenIn({ code, body }: RegistryReply): string | undefined {
  try {
    const { token, access_token } = JSON.parse(body.toString()) as { token?: string; access_token?: string };
    const granted = token || access_token;
    return code === 200 && granted && /^[\x21-\x7e]+$/.test(granted) ? granted : undefined;
  } catch {
    return undefined;
  }
}

/** Requests for one repository, which answer its registry's challenges with the user's stored login. */
export class RegistryHttp {
  readonly host: string;
  readonly transport: RegistryTransport;
  readonly #path: string;
  readonly #env: NodeJS.ProcessEnv;
  readonly #authorizations = new Map<string, string>();
  readonly #secrets = new Set<string>();
  #origin: Promise<string> | undefined;
  #login: Promise<Login | undefined> | undefined;

  constructor({ host, path }: Reference, options: RegistryOptions) {
    this.host = host;
    this.transport = new RegistryTransport(host, options);
    this.#path = path;
    this.#env = options.env ?? process.env;
  }

  /** A token may last only a minute, so every 401 earns one new one. */
  async request(
    target: string | URL,
    scopes: readonly string[],
    request: RegistryRequest = {},
  ): Promise<AnsweredReply> {
    this.#origin ??= this.transport.findOrigin();
    const origin = await this.#origin;
    const key = scopes.join(" ");
    const send = (): Promise<RegistryReply> =>
      this.transport.send(new URL(target, origin), request, origin, this.#authorizations.get(key));
    const reply = await send();
    // Another host's challenge would get our password sent to a realm of its choosing.
    if (reply.code !== 401 || reply.url.origin !== origin) return reply;

    this.#login ??= this.#findLogin();
    const login = await this.#login;
    // Bearer goes before Basic, as it also works with an identity token, or with no login.
    const bearer = challengesIn(reply.headers.get("www-authenticate") ?? "").find(({ scheme }) => scheme === "bearer");
    if (bearer) {
      const answer = await this.#askForToken(bearer.parameters, origin, scopes, login);
      const token = tokenIn(answer);
      if (!token) return { ...reply, refusal: answer };
      this.#secrets.add(token);
      this.#authorizations.set(key, `Bearer ${token}`);
    } else if (login) this.#authorizations.set(key, basic(login));
    else return reply;
    return send();
  }

  /** Who refused, and why in its own words. */
  explain(reply: AnsweredReply): string {
    const { refusal } = reply;
    const said = describeReply(refusal ?? reply, [...this.#secrets]);
    if (!refusal) return `the registry answered ${said}`;
    return `the token service at ${refusal.url.host} gave no token, and answered ${said}`;
  }

  async #findLogin(): Promise<Login | undefined> {
    const login = (await dockerLogin(this.host, this.#env)) ?? (await podmanLogin(this.host, this.#path, this.#env));
    if (login) this.#secrets.add(encoded(login)).add(login.secret);
    return login;
  }

  #askForToken(
    challenge: ReadonlyMap<string, string>,
    origin: string,
    scopes: readonly string[],
    login: Login | undefined,
  ): Promise<RegistryReply> {
    const realm = new URL(challenge.get("realm") ?? "", origin);
    if (realm.protocol !== "https:" && !this.transport.mayBeInsecure(realm)) {
      throw new InputError(
        `${this.host} asks for a login at ${realm.origin}, which is not HTTPS. To allow that, add --insecure-registry ${realm.host}`,
      );
    }
    const service = challenge.get("service");
    const wanted = [...new Set([...scopes, ...(challenge.get("scope")?.split(" ") ?? [])])];
    if (login?.username === REFRESH_TOKEN_USER) {
      const form = {
        grant_type: "refresh_token",
        refresh_token: login.secret,
        client_id: "kubewright",
        service: service ?? "",
        scope: wanted.join(" "),
      };
      return this.transport.send(realm, { method: "POST", body: new URLSearchParams(form) }, realm.origin, undefined);
    }
    if (service) realm.searchParams.set("service", service);
    for (const scope of wanted) realm.searchParams.append("scope", scope);
    return this.transport.send(realm, {}, realm.origin, login && basic(login));
  }
}
