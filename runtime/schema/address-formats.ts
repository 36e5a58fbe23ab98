// Addresses, as Go's parsers read them.
import { isIPv6 } from "node:net";

/** Unlike Go, Kubernetes allows leading zeros. */
function isSloppyIPv4(text: string): boolean {
  const parts = text.split(".", 5);
  return parts.length === 4 && parts.every((part) => /^\d+$/.test(part) && Number(part) <= 255);
}

function isSloppyIPv6(text: string): boolean {
  return isPlainIPv6(text.replace(/(?<=^|[:.])0+(?=[0-9a-f])/gi, ""));
}

export function isPlainIPv6(text: string): boolean {
  return text.length <= 45 && !text.includes("%") && isIPv6(text);
}

/** An IPv6 address that ends in an IPv4 one passes too. */
export function isIPv4Format(text: string): boolean {
  return isSloppyIPv4(text) || (text.includes(".") && isSloppyIPv6(text));
}

export function isCidr(text: string): boolean {
  const [address = "", bits = "", extra] = text.split("/", 3);
  if (extra !== undefined || !/^\d+$/.test(bits)) return false;
  return isSloppyIPv4(address) ? Number(bits) <= 32 : isSloppyIPv6(address) && Number(bits) <= 128;
}

export function isMac(text: string): boolean {
  if (text.length > 59) return false;
  const shapes = [/^[0-9a-f]{2}([:-])[0-9a-f]{2}(\1[0-9a-f]{2})+$/i, /^[0-9a-f]{4}(\.[0-9a-f]{4})+$/i];
  return shapes.some((shape) => shape.test(text)) && [12, 16, 40].includes(text.replace(/[:.-]/g, "").length);
}

const HOST_LETTER = String.raw`[0-9\p{S}\p{L}]`;
const SINGLE_HOST = new RegExp(`^${HOST_LETTER}-?${HOST_LETTER}{0,62}$`, "u");
const HOST_LABEL = new RegExp(`^(?!-)(${HOST_LETTER}|-)+(?<!-)$`, "u");

export function isHostname(text: string): boolean {
  if (Buffer.byteLength(text) > 255) return false;
  const labels = text.split(".");
  if (labels.some((label) => Buffer.byteLength(label) > 63)) return false;
  if (labels.length === 1) return SINGLE_HOST.test(text);
  return labels.slice(0, -1).every((label) => HOST_LABEL.test(label)) && /^\p{L}{2,63}$/u.test(labels.at(-1) ?? "");
}

const BAD_ESCAPE = /%(?![0-9a-f]{2})/i;

function isAuthority(authority: string): boolean | undefined {
  const at = authority.lastIndexOf("@");
  const host = authority.slice(at + 1);
  if (BAD_ESCAPE.test(authority) || /[^-\w.:~!$&'()*+,;=%@]/.test(authority.slice(0, at + 1))) return false;
  // Go's releases differ on what brackets may hold.
  if (/[[\]]/.test(host)) return isPlainIPv6(/^\[([^\]]*)\](:\d*)?$/.exec(host)?.[1] ?? "") || undefined;
  const port = host.includes(":") ? host.slice(host.lastIndexOf(":") + 1) : "";
  return /^\d*$/.test(port) && !/[ #/?\\^`{|}]|%(?!25)[0-7]/.test(host);
}

/** An absolute URI or an absolute path. Undefined where servers may differ. */
export function isRequestUri(text: string): boolean | undefined {
  // eslint-disable-next-line no-control-regex -- Go refuses these in a URL.
  if (/[\u0000-\u001f\u007f]/.test(text)) return false;
  if (text === "*") return true;
  const scheme = /^[a-z][a-z0-9+.-]*:/i.exec(text)?.[0] ?? "";
  const [rest = ""] = text.slice(scheme.length).split("?", 1);
  if (!rest.startsWith("/")) return scheme !== "";
  if (scheme === "" || !rest.startsWith("//")) return !BAD_ESCAPE.test(rest);
  const [authority = ""] = rest.slice(2).split("/", 1);
  return !BAD_ESCAPE.test(rest) && isAuthority(authority);
}

function isDotAtom(text: string): boolean {
  return text.split(".").every((atom) => /^[-\w!#$%&'*+/=?^`{|}~\u0080-\uffff]+$/.test(atom));
}

/** Undefined for the rarer forms of RFC 5322: quotes, comments, groups, literals and encoded words. */
export function isEmail(text: string): boolean | undefined {
  if (!text.includes("@")) return false;
  if (/["(:[]|=\?|@[ \t]/.test(text)) return undefined;
  const trimmed = text.trim();
  const named = /^[-\w. ]*<([^<>]*)>$/.exec(trimmed)?.[1];
  if (named === undefined && (trimmed.includes("<") || /[^\S \t]/.test(text))) return undefined;
  const parts = (named ?? trimmed).split("@", 3);
  return parts.length === 2 && parts.every(isDotAtom) ? true : named === undefined ? false : undefined;
}
