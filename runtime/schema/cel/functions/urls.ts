// URLs as Go's `net/url` reads them, which is not as browsers do.
import { isIPv6 } from "node:net";
import { fail, giveUp } from "../failures.js";
import { listOf, type Mapping, mappingOf, type Url } from "../values.js";
import { decodeText } from "./conversions.js";
import { type Overload, overload } from "./overload.js";

const BAD_ESCAPE = /%(?![\da-f]{2})/i;

function cut(text: string, separator: string): [string, string] {
  const place = text.indexOf(separator);
  return place < 0 ? [text, ""] : [text.slice(0, place), text.slice(place + 1)];
}

/** One character for each byte. */
function unescapeToBytes(text: string): string {
  const bytes = Buffer.from(text).toString("latin1");
  return bytes.replace(/%([\da-f]{2})/gi, (_escape, hex: string) => String.fromCharCode(parseInt(hex, 16)));
}

function unescape(text: string): string {
  return decodeText(Buffer.from(unescapeToBytes(text), "latin1")) ?? giveUp("a URL's escapes are not UTF-8");
}

function isHost(host: string): boolean {
  if (host.startsWith("[") && !/\](:\d*)?$/.test(host)) return false;
  if (host.includes("[")) {
    const isAddress = !host.includes("%") && isIPv6(/^\[(.*)\](:\d*)?$/.exec(host)?.[1] ?? "");
    return isAddress || giveUp("servers differ on a URL with brackets that hold no plain IPv6 address");
  }
  if (host.includes(":") && !/^\d*$/.test(host.slice(host.lastIndexOf(":") + 1))) return false;
  return !/[ #/?@\\^`{|}]|%(?!25|[89a-f][\da-f])/i.test(host);
}

function isUser(user: string): boolean {
  return /^[\w.:~!$&'()*+,;=%@-]*$/.test(user) && !BAD_ESCAPE.test(user);
}

/** In a request, `#` is an ordinary character, and `//` starts a host only after a scheme. */
function read(text: string, as: "request" | "reference"): Url | undefined {
  const [main, fragment] = as === "request" ? [text, ""] : cut(text, "#");
  if (/[^ -~\x80-\uffff]/.test(main) || BAD_ESCAPE.test(fragment)) return undefined;
  const scheme = /^([a-z][a-z\d+.-]*):/i.exec(main)?.[1]?.toLowerCase() ?? "";
  const [rest, query] = cut(scheme ? main.slice(scheme.length + 1) : main, "?");
  const url = { type: "url", text, scheme, host: "", path: "", query } as const;
  if (main === "*") return { ...url, path: "*" };
  if (!rest.startsWith("/")) return scheme ? url : undefined;
  const hasHost = rest.startsWith("//") && (scheme !== "" || (as === "reference" && !rest.startsWith("///")));
  const authority = hasHost ? cut(rest.slice(2), "/")[0] : "";
  const path = hasHost ? rest.slice(2 + authority.length) : rest;
  const at = authority.lastIndexOf("@");
  const [user, host] = [authority.slice(0, Math.max(at, 0)), authority.slice(at + 1)];
  return isHost(host) && isUser(user) && !BAD_ESCAPE.test(path) ? { ...url, host, path } : undefined;
}

export function isUrl(text: string): boolean {
  return read(text, "request") !== undefined;
}

function toUrl(text: string): Url {
  return (isUrl(text) ? read(text, "reference") : undefined) ?? fail("URL parse error during conversion from string");
}

function portOf({ host }: Url): string | undefined {
  return /:(\d*)$/.exec(host)?.[1];
}

function hostnameOf(url: Url): string {
  const port = portOf(url);
  return unescape(port === undefined ? url.host : url.host.slice(0, -port.length - 1)).replace(/^\[(.*)\]$/, "$1");
}

function escapedPathOf({ path }: Url): string {
  if (/^[\w.~!$&'()*+,;=:@[\]%/-]*$/.test(path)) return path;
  const escape = (byte: string): string => `%${byte.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0")}`;
  return unescapeToBytes(path).replace(/[^\w.~$&+,/:;=@-]/g, escape);
}

function queryOf({ query }: Url): Mapping {
  const values = new Map<string, string[]>();
  for (const pair of query.split("&")) {
    if (pair === "" || pair.includes(";") || BAD_ESCAPE.test(pair)) continue;
    const [key = "", value = ""] = cut(pair.replaceAll("+", " "), "=").map(unescape);
    if (!values.has(key)) values.set(key, []);
    values.get(key)?.push(value);
  }
  return mappingOf([...values].map(([key, list]) => [key, listOf(list)]));
}

function getter(name: string, get: (url: Url) => string | Mapping): Overload {
  return overload(name, ["url"], (url, budget) => {
    budget.spendOnText(url.text.length);
    return get(url);
  });
}

export const URLS: readonly Overload[] = [
  overload("url", ["string"], toUrl),
  overload("isURL", ["string"], isUrl),
  getter(".getScheme", ({ scheme }) => scheme),
  getter(".getHost", ({ host }) => unescape(host)),
  getter(".getHostname", hostnameOf),
  getter(".getPort", (url) => portOf(url) ?? ""),
  getter(".getEscapedPath", escapedPathOf),
  getter(".getQuery", queryOf),
];
