import { BlockList, isIP } from "node:net";
import { getProxyForUrl } from "proxy-from-env";
import type { ClusterAccess } from "./credentials.js";

/** Clusters list their service range in NO_PROXY as a CIDR block. Go reads that, and the library does not. */
function isExempt(host: string): boolean {
  const family = (address: string): "ipv4" | "ipv6" => (isIP(address) === 6 ? "ipv6" : "ipv4");
  if (!isIP(host)) return host === "localhost";
  const exempt = new BlockList();
  for (const entry of `127.0.0.0/8,::1/128,${process.env.NO_PROXY || process.env.no_proxy || ""}`.split(/[\s,]+/)) {
    const [, address = "", bits] = /^(.+)\/(\d+)$/.exec(entry) ?? [];
    if (isIP(address) && Number(bits) <= (isIP(address) === 6 ? 128 : 32)) {
      exempt.addSubnet(address, Number(bits), family(address));
    }
  }
  return exempt.check(host, family(host));
}

/** Like Go, never sends loopback traffic to a proxy named in the environment. */
export function proxyFor({ server, proxyUrl }: Pick<ClusterAccess, "server" | "proxyUrl">): string | undefined {
  if (proxyUrl) return proxyUrl;
  return (isExempt(server.hostname.replace(/^\[|\]$/g, "")) ? "" : getProxyForUrl(server.href)) || undefined;
}
