// The authorities in the webhooks' Secret, and the steps of a rotation. Pure.
//
// A new authority is first only trusted, then signs, and the one that it replaced stays trusted a while longer.
import { createPrivateKey, X509Certificate } from "node:crypto";
import { timestamp } from "../../core/clock.js";
import { isOurAuthority, type KeyPair } from "../../core/x509/issue.js";
import type { StringMap } from "../../resource/metadata.js";

export interface Authorities {
  /** Signs every replica's leaf. */
  readonly current: KeyPair;
  readonly next?: KeyPair | undefined;
  readonly previous?: { readonly cert: string; readonly untilMs: number } | undefined;
}

export function expiryOf(cert: string): number {
  return Date.parse(new X509Certificate(cert).validTo);
}

export function textIn(data: StringMap | undefined, key: string): string {
  return Buffer.from(data?.[key] ?? "", "base64").toString();
}

/** Undefined unless both parse, belong together, and have not expired. */
export function usablePair(cert: string, key: string, nowMs: number): KeyPair | undefined {
  try {
    return new X509Certificate(cert).checkPrivateKey(createPrivateKey(key)) && expiryOf(cert) > nowMs
      ? { cert, key }
      : undefined;
  } catch {
    return undefined;
  }
}

/** What cannot be used counts as absent. */
export function readAuthorities(data: StringMap | undefined, nowMs: number): Authorities | undefined {
  const [current, next] = ["current", "next"].map((role) => {
    const pair = usablePair(textIn(data, `${role}.crt`), textIn(data, `${role}.key`), nowMs);
    return pair && isOurAuthority(pair.cert) ? pair : undefined;
  });
  if (!current) return next && { current: next };
  const [cert, untilMs] = [textIn(data, "previous.crt"), Date.parse(textIn(data, "previous.until"))];
  return { current, next, previous: isOurAuthority(cert) ? { cert, untilMs: untilMs || 0 } : undefined };
}

/** Keys that are not ours stay. */
export function withAuthorities(data: StringMap | undefined, { current, next, previous }: Authorities): StringMap {
  const ours = {
    "current.crt": current.cert,
    "current.key": current.key,
    "next.crt": next?.cert,
    "next.key": next?.key,
    "previous.crt": previous?.cert,
    "previous.until": previous && timestamp(previous.untilMs),
  };
  const others = Object.entries(data ?? {}).filter(([key]) => !Object.hasOwn(ours, key));
  const encoded = Object.entries(ours).flatMap(([key, text]) =>
    text ? [[key, Buffer.from(text).toString("base64")] as const] : [],
  );
  return Object.fromEntries([...others, ...encoded]);
}

/** As a `caBundle`. Each PEM ends in a newline, without which the server reads only the first. */
export function bundleOf({ current, next, previous }: Authorities): string {
  const certificates = [current.cert, next?.cert, previous?.cert].flatMap((cert) => (cert ? `${cert.trim()}\n` : []));
  return Buffer.from(certificates.join("")).toString("base64");
}

export function bundleHolds(bundle: string | undefined, cert: string): boolean {
  return Buffer.from(bundle ?? "", "base64")
    .toString()
    .includes(cert.trim());
}

export function firstAuthorityIn(bundle = ""): string | undefined {
  const [cert] = /^[^]*?-----END CERTIFICATE-----\n/.exec(Buffer.from(bundle, "base64").toString()) ?? [];
  return cert !== undefined && isOurAuthority(cert) ? cert : undefined;
}
