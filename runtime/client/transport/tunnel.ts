import { once } from "node:events";
import http from "node:http";
import net, { isIP, type Socket } from "node:net";
import { unescape } from "node:querystring";
import tls from "node:tls";
import { messageOf, systemCodeOf } from "../../core/errors.js";
import { hostOf, portOf } from "./proxy.js";
import { systemRoots } from "./system-roots.js";

const TUNNEL_TIMEOUT_MS = 30_000;

export function parseProxy(text: string): URL {
  if (/^(https?|socks5h?):\/\/[^/]/i.test(text) && URL.canParse(text)) return new URL(text);
  // The URL may hold a password, so it stays out of the message.
  throw new Error("The proxy's URL must start with http://, https:// or socks5://, and name a host.");
}

export function isSocks(proxy: URL): boolean {
  return proxy.protocol.startsWith("socks");
}

function loginOf({ username, password }: URL): { username: string; password: string } | undefined {
  return username || password ? { username: unescape(username), password: unescape(password) } : undefined;
}

export function proxyHeaders(proxy: URL): Record<string, string> {
  const login = loginOf(proxy);
  if (!login) return {};
  return { "proxy-authorization": `Basic ${Buffer.from(`${login.username}:${login.password}`).toString("base64")}` };
}

async function httpConnect(socket: Socket, proxy: URL, target: URL): Promise<void> {
  const path = `${target.hostname}:${portOf(target)}`;
  const headers = { host: path, connection: "keep-alive", ...proxyHeaders(proxy) };
  const request = http.request({ method: "CONNECT", path, headers, createConnection: () => socket }).end();
  const [{ statusCode }] = (await once(request, "connect")) as [http.IncomingMessage];
  if (statusCode === 407) throw new Error("it answered 407. Check the user:password@ in its URL");
  if (statusCode !== 200) throw new Error(`it answered ${statusCode}`);
}

/** A name is left for the proxy to resolve. */
async function socksConnect(socket: Socket, proxy: URL, target: URL): Promise<void> {
  const [{ SocksClient }] = await Promise.all([import("socks"), once(socket, "connect")]);
  const login = loginOf(proxy);
  await SocksClient.createConnection({
    command: "connect",
    existing_socket: socket,
    destination: { host: hostOf(target), port: portOf(target) },
    proxy: {
      type: 5,
      host: hostOf(proxy),
      port: portOf(proxy),
      ...(login && { userId: login.username, password: login.password }),
    },
  }).catch((error: unknown) => {
    // The library's errors carry its options, and so the password.
    throw new Error(messageOf(error));
  });
}

export interface TunnelOptions {
  /** Trusted for an `https://` proxy, besides the system's roots. */
  readonly ca?: string | undefined;
  readonly env?: NodeJS.ProcessEnv | undefined;
  /** Ends a tunnel that is still being opened. */
  readonly signal?: AbortSignal | undefined;
}

function dial(proxy: URL, { ca = "", env = process.env }: TunnelOptions): Socket {
  const address = { host: hostOf(proxy), port: portOf(proxy) };
  if (proxy.protocol !== "https:") return net.connect(address);
  const servername = isIP(address.host) ? "" : address.host;
  return tls.connect({ ...address, servername, ca: `${systemRoots(env)}\n${ca}`, allowPartialTrustChain: true });
}

/** A connection to `target`'s host and port through an HTTP or SOCKS proxy. Any TLS with the target is the caller's. */
export async function openTunnel(proxy: URL, target: URL, options: TunnelOptions = {}): Promise<Socket> {
  options.signal?.throwIfAborted();
  const socket = dial(proxy, options).setNoDelay();
  const giveUp = (): void => void socket.destroy(Object.assign(new Error("it did not answer"), { code: "ETIMEDOUT" }));
  const timer = setTimeout(giveUp, TUNNEL_TIMEOUT_MS);
  options.signal?.addEventListener("abort", giveUp);
  socket.on("error", () => undefined);
  try {
    await (isSocks(proxy) ? socksConnect : httpConnect)(socket, proxy, target);
    return socket;
  } catch (error) {
    socket.destroy();
    const message = `the proxy at ${proxy.host} did not connect to ${target.host}: ${messageOf(error)}`;
    throw Object.assign(new Error(message, { cause: error }), { code: systemCodeOf(error) });
  } finally {
    clearTimeout(timer);
    options.signal?.removeEventListener("abort", giveUp);
  }
}
