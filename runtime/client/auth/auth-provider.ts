import type { RequestOptions } from "node:https";
import type { KubeConfig, User as ClientNodeUser } from "@kubernetes/client-node";
import type { Identity } from "./exec-plugin.js";
import type { User } from "./kubeconfig-files.js";

export type Authenticator = Parameters<KubeConfig["addAuthenticator"]>[0];

/** A user's `auth-provider`, such as `oidc`, or an authenticator that was added to a `KubeConfig`. */
export class AuthProvider {
  readonly #user: User;
  readonly #custom: readonly Authenticator[];
  /** Holds the provider's cached token. */
  #config: KubeConfig | undefined;

  constructor(user: User, custom: readonly Authenticator[]) {
    this.#user = user;
    this.#custom = custom;
  }

  async identify(rejected: boolean): Promise<Identity> {
    if (rejected || !this.#config) this.#config = await this.#newConfig();
    const options: RequestOptions = {};
    try {
      await this.#config.applyToHTTPSOptions(options);
    } catch (error) {
      // A JSON error quotes the provider's output, which may be a token.
      throw error instanceof SyntaxError ? new Error("its auth-provider did not print JSON") : error;
    }
    const headers = Object.entries(options.headers ?? {})
      .map(([name, value]) => [name.toLowerCase(), String(value).trim()] as const)
      .concat(options.auth ? [["authorization", `Basic ${Buffer.from(options.auth).toString("base64")}`]] : []);
    const text = (pem: unknown): string | undefined => (pem as Buffer | string | undefined)?.toString();
    return {
      headers: Object.fromEntries(headers),
      ca: text(options.ca),
      cert: text(options.cert),
      key: text(options.key),
    };
  }

  async #newConfig(): Promise<KubeConfig> {
    // Importing client-node costs a second and 65 MB.
    const config = new (await import("@kubernetes/client-node")).KubeConfig();
    const unused = { name: "unused", server: "https://unused.invalid", skipTLSVerify: false };
    config.loadFromClusterAndUser(unused, this.#user as ClientNodeUser);
    for (const authenticator of this.#custom) config.addAuthenticator(authenticator);
    return config;
  }
}
