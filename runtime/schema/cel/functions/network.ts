// Addresses as Go's `netip` reads them, less the zones and IPv4-mapped addresses that Kubernetes refuses.
import { isIPv4, isIPv6 } from "node:net";
import { fail } from "../failures.js";
import type { Cidr, Ip } from "../values.js";
import { type Overload, overload } from "./overload.js";

const LONGEST_ADDRESS = 45;

function joinBits(parts: readonly number[], width: bigint): bigint {
  return parts.reduce((bits, part) => (bits << width) | BigInt(part), 0n);
}

function groupsOf(text: string): number[] {
  return (text === "" ? [] : text.split(":")).flatMap((group) => {
    if (!group.includes(".")) return [parseInt(group, 16)];
    const bits = joinBits(group.split(".").map(Number), 8n);
    return [Number(bits >> 16n), Number(bits & 0xffffn)];
  });
}

function readIp(text: string): Ip | undefined {
  if (text.length > LONGEST_ADDRESS || text.includes("%")) return undefined;
  if (isIPv4(text)) return { type: "ip", width: 32, bits: joinBits(text.split(".").map(Number), 8n) };
  if (!isIPv6(text)) return undefined;
  const [head = [], tail = []] = text.split("::").map(groupsOf);
  const bits = joinBits([...head, ...Array<number>(8 - head.length - tail.length).fill(0), ...tail], 16n);
  return bits >> 32n === 0xffffn ? undefined : { type: "ip", width: 128, bits };
}

function readCidr(text: string): Cidr | undefined {
  const [, address = "", length] = /^([^/]*)\/(0|[1-9]\d{0,2})$/.exec(text) ?? [];
  const ip = readIp(address);
  return ip && Number(length) <= ip.width ? { type: "cidr", ip, prefixLength: Number(length) } : undefined;
}

function writeIp({ width, bits }: Ip): string {
  if (width === 32) return [24n, 16n, 8n, 0n].map((shift) => (bits >> shift) & 0xffn).join(".");
  const groups = Array.from({ length: 8 }, (_, index) => ((bits >> BigInt(112 - 16 * index)) & 0xffffn).toString(16));
  // A URL's host is written in the same canonical form.
  return new URL(`http://[${groups.join(":")}]`).hostname.slice(1, -1);
}

function toIp(text: string): Ip {
  return readIp(text) ?? fail(`IP Address ${JSON.stringify(text)} parse error during conversion from string`);
}

function toCidr(text: string): Cidr {
  return readCidr(text) ?? fail("network address parse error during conversion from string");
}

function masked(ip: Ip, prefixLength: number): Ip {
  const hostBits = BigInt(ip.width - prefixLength);
  return { ...ip, bits: (ip.bits >> hostBits) << hostBits };
}

function containsIp({ ip: network, prefixLength }: Cidr, ip: Ip): boolean {
  return network.width === ip.width && masked(network, prefixLength).bits === masked(ip, prefixLength).bits;
}

function containsCidr(outer: Cidr, inner: Cidr): boolean {
  return outer.prefixLength <= inner.prefixLength && containsIp(outer, inner.ip);
}

function within(...ranges: string[]): (ip: Ip) => boolean {
  return (ip) => ranges.some((range) => containsIp(toCidr(range), ip));
}

const isUnspecified = (ip: Ip): boolean => ip.bits === 0n;
const isLoopback = within("127.0.0.0/8", "::1/128");
const isLinkLocalUnicast = within("169.254.0.0/16", "fe80::/10");
const isMulticastOrBroadcast = within("224.0.0.0/4", "ff00::/8", "255.255.255.255/32");

function isLinkLocalMulticast({ width, bits }: Ip): boolean {
  return width === 32 ? bits >> 8n === 0xe00000n : ((bits >> 112n) & 0xff0fn) === 0xff02n;
}

function isGlobalUnicast(ip: Ip): boolean {
  return ![isUnspecified, isLoopback, isLinkLocalUnicast, isMulticastOrBroadcast].some((test) => test(ip));
}

export const NETWORK: readonly Overload[] = [
  overload("ip", ["string"], toIp),
  overload("isIP", ["string"], (text) => readIp(text) !== undefined),
  overload("ip.isCanonical", ["string"], (text) => writeIp(toIp(text)) === text),
  overload("string", ["ip"], writeIp),
  overload(".family", ["ip"], ({ width }) => (width === 32 ? 4n : 6n)),
  overload(".isUnspecified", ["ip"], isUnspecified),
  overload(".isLoopback", ["ip"], isLoopback),
  overload(".isLinkLocalMulticast", ["ip"], isLinkLocalMulticast),
  overload(".isLinkLocalUnicast", ["ip"], isLinkLocalUnicast),
  overload(".isGlobalUnicast", ["ip"], isGlobalUnicast),
  overload("cidr", ["string"], toCidr),
  overload("isCIDR", ["string"], (text) => readCidr(text) !== undefined),
  overload("string", ["cidr"], ({ ip, prefixLength }) => `${writeIp(ip)}/${prefixLength}`),
  overload(".containsIP", ["cidr", "ip"], containsIp),
  overload(".containsIP", ["cidr", "string"], (cidr, text) => containsIp(cidr, toIp(text))),
  overload(".containsCIDR", ["cidr", "cidr"], containsCidr),
  overload(".containsCIDR", ["cidr", "string"], (cidr, text) => containsCidr(cidr, toCidr(text))),
  overload(".ip", ["cidr"], ({ ip }) => ip),
  overload(".prefixLength", ["cidr"], ({ prefixLength }) => BigInt(prefixLength)),
  overload(".masked", ["cidr"], (cidr) => ({ ...cidr, ip: masked(cidr.ip, cidr.prefixLength) })),
];
