import { createSecureContext } from "node:tls";
import type * as Undici from "undici";
import { getOrCreate } from "../../runtime/core/collections.js";
import { proxyFor } from "../../runtime/client/transport/proxy.js";
import { systemRoots } from "../../runtime/client/transport/system-roots.js";
import { isSocks, openTunnel, parseProxy, proxyHeaders } from "../../runtime/client/transport/tunnel.js";

/** Shared, so that calls that go the same way keep their connections. An idle one does not hold the process. */
const agents = new Map<string, Undici.Agent>();

interface Route {
  /** The proxy to tunnel through. */
  readonly proxy?: URL | undefined;
  readonly isChecked: boolean;
}

function agentFor(undici: typeof Undici, { proxy, isChecked }: Route, env: NodeJS.ProcessEnv): Undici.Agent {
  const key = JSON.stringify([proxy, isChecked, env.SSL_CERT_FILE, env.SSL_CERT_DIR, env.NODE_EXTRA_CA_CERTS]);
  return getOrCreate(agents, key, () => {
    const secureContext = createSecureContext({ ca: systemRoots(env), allowPartialTrustChain: true });
    const connect = undici.buildConnector({ secureContext, rejectUnauthorized: isChecked ? undefined : false });
    if (!proxy) return new undici.Agent({ connect });
    return new undici.Agent({
      connect(options, done) {
        const target = new URL(`${options.protocol}//${options.host}`);
        openTunnel(proxy, target, { env })
          .then((socket) => {
            if (target.protocol === "https:") connect({ ...options, httpSocket: socket }, done);
            else done(null, socket);
          })
          .catch((error: Error) => done(error, null));
      },
    });
  });
}

/**
 * `fetch`, with the system's roots, through the proxy that Go would choose for each hop. `insecure` skips the
 * certificate check for `url`'s own host and port, and for no other that it redirects to.
 */
export async function proxiedFetch(
  url: URL | string,
  { insecure = false, ...init }: RequestInit & { insecure?: boolean } = {},
  env: NodeJS.ProcessEnv = process.env,
): Promise<Response> {
  const undici = await import("undici");
  const uncheckedHost = insecure ? new URL(url).host : undefined;

  const dispatch: Undici.Dispatcher["dispatch"] = (request, handler) => {
    const server = new URL(String(request.origin));
    const chosen = proxyFor({ server }, env);
    const proxy = chosen === undefined ? undefined : parseProxy(chosen);
    if (!proxy || isSocks(proxy) || server.protocol === "https:") {
      return agentFor(undici, { proxy, isChecked: server.host !== uncheckedHost }, env).dispatch(request, handler);
    }
    // Most proxies tunnel only to port 443, so plain HTTP is handed to them as a request.
    const headers = { ...(request.headers as Record<string, string>), host: server.host, ...proxyHeaders(proxy) };
    const forwarded = { ...request, origin: proxy.origin, path: server.origin + request.path, headers };
    return agentFor(undici, { isChecked: true }, env).dispatch(forwarded, handler);
  };
  const dispatcher = Object.assign(new undici.Dispatcher(), { dispatch });
  return undici.fetch(url, { ...(init as unknown as Undici.RequestInit), dispatcher });
}
