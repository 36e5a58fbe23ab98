// Which proxy a URL goes through, by the rules of Go's `http.ProxyFromEnvironment`.
import { BlockList, isIP } from "node:net";
import { domainToASCII } from "node:url";
import type { ClusterAccess } from "../auth/credentials.js";

const LOOPBACK = ["127.0.0.0/8", "::1"];

/** A URL's host as sockets take it: an IPv6 address has no brackets. */
export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, "");
}

export function portOf(url: URL): number {
  if (url.port) return Number(url.port);
  if (url.protocol.startsWith("socks")) return 1080;
  return url.protocol === "https:" ? 443 : 80;
}

function isInBlock(host: string, address: string, bits: number | undefined): boolean {
  const family = (ip: string): "ipv4" | "ipv6" => (isIP(ip) === 6 ? "ipv6" : "ipv4");
  const allBits = isIP(address) === 6 ? 128 : 32;
  if (!isIP(host) || !isIP(address) || (bits ?? 0) > allBits) return false;
  const block = new BlockList();
  block.addSubnet(address, bits ?? allBits, family(address));
  return block.check(host, family(host));
}

/** Whether one entry of NO_PROXY covers `url`. */
function covers(entry: string, url: URL): boolean {
  if (entry === "*") return true;
  const host = hostOf(url);
  const [, network, bits] = /^(.+)\/(\d+)$/.exec(entry) ?? [];
  if (network) return isInBlock(host, network, Number(bits));

  const [, name = entry, port] = /^\[(.+)\](?::(\d+))?$/.exec(entry) ?? /^([^:]+):(\d+)$/.exec(entry) ?? [];
  if (port && Number(port) !== portOf(url)) return false;
  if (isIP(name) || isIP(host)) return isInBlock(host, name, undefined);
  const domain = domainToASCII(name.replace(/^\*?\.?/, ""));
  if (!domain) return false;
  const isOnlySubdomains = /^\*?\./.test(name);
  return host.endsWith(`.${domain}`) || (host === domain && !isOnlySubdomains);
}

/** A proxy with no scheme speaks plain HTTP. Loopback traffic never goes to a proxy named in the environment. */
export function proxyFor(
  { server, proxyUrl }: Pick<ClusterAccess, "server" | "proxyUrl">,
  env: NodeJS.ProcessEnv = process.env,
): string | undefined {
  if (proxyUrl) return proxyUrl;
  const proxy = server.protocol === "https:" ? env.HTTPS_PROXY || env.https_proxy : env.HTTP_PROXY || env.http_proxy;
  if (!proxy || server.hostname === "localhost") return undefined;
  const exempt = [...LOOPBACK, ...(env.NO_PROXY || env.no_proxy || "").split(/[\s,]+/)];
  if (exempt.some((entry) => covers(entry, server))) return undefined;
  return proxy.includes("://") ? proxy : `http://${proxy}`;
}
