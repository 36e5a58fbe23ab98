// Writes the two shapes of certificate that we serve: a P-256 authority, and a server's leaf.
import { createHash, generateKeyPairSync, type KeyObject, randomBytes, sign, X509Certificate } from "node:crypto";
import { isIPv4 } from "node:net";
import { bits, integer, objectId, octets, sequence, set, tagged, time, TRUE, utf8 } from "./der.js";

/** In PEM. */
export interface KeyPair {
  readonly cert: string;
  readonly key: string;
}

export interface Validity {
  readonly nowMs: number;
  readonly lifetimeMs: number;
}

/** An API server's clock may be behind ours. */
const BACKDATE_MS = 3_600_000;

const ECDSA_WITH_SHA256 = sequence(objectId("1.2.840.10045.4.3.2"));
const VERSION_3 = tagged(0xa0, integer(Buffer.from([2])));

const keyIdOf = (key: KeyObject): Buffer =>
  createHash("sha256")
    .update(key.export({ type: "spki", format: "der" }))
    .digest()
    .subarray(0, 20);
const nameOf = (commonName: string): Buffer => sequence(set(sequence(objectId("2.5.4.3"), utf8(commonName))));
/** It follows from the key, so two authorities in one bundle never share a name. */
const authorityName = (key: KeyObject): Buffer => nameOf(`kubewright CA ${keyIdOf(key).toString("hex", 0, 8)}`);

const extension = (id: string, value: Buffer): Buffer => sequence(objectId(id), octets(value));
const critical = (id: string, value: Buffer): Buffer => sequence(objectId(id), TRUE, octets(value));
const basicConstraints = (...parts: Buffer[]): Buffer => critical("2.5.29.19", sequence(...parts));
const SIGNS_CERTIFICATES = critical("2.5.29.15", bits(Buffer.from([0x04]), 2));
const SIGNS_HANDSHAKES = critical("2.5.29.15", bits(Buffer.from([0x80]), 7));
const FOR_SERVERS = extension("2.5.29.37", sequence(objectId("1.3.6.1.5.5.7.3.1")));

interface Contents {
  readonly subject: Buffer;
  readonly publicKey: KeyObject;
  readonly extensions: readonly Buffer[];
}

interface Signer {
  readonly publicKey: KeyObject;
  readonly privateKey: KeyObject | string;
}

function certify(
  { subject, publicKey, extensions }: Contents,
  signer: Signer,
  { nowMs, lifetimeMs }: Validity,
): string {
  const body = sequence(
    VERSION_3,
    integer(Buffer.concat([Buffer.from([1]), randomBytes(16)])),
    ECDSA_WITH_SHA256,
    authorityName(signer.publicKey),
    sequence(time(nowMs - BACKDATE_MS), time(nowMs + lifetimeMs)),
    subject,
    publicKey.export({ type: "spki", format: "der" }),
    tagged(0xa3, sequence(...extensions)),
  );
  return new X509Certificate(
    sequence(body, ECDSA_WITH_SHA256, bits(sign("sha256", body, signer.privateKey))),
  ).toString();
}

const newKeys = (): { publicKey: KeyObject; privateKey: KeyObject } =>
  generateKeyPairSync("ec", { namedCurve: "P-256" });
const pemOf = (key: KeyObject): string => key.export({ type: "pkcs8", format: "pem" }).toString();

export function issueAuthority(validity: Validity): KeyPair {
  const keys = newKeys();
  const { publicKey } = keys;
  const extensions = [
    basicConstraints(TRUE, integer(Buffer.from([0]))),
    SIGNS_CERTIFICATES,
    extension("2.5.29.14", octets(keyIdOf(publicKey))),
  ];
  return {
    cert: certify({ subject: authorityName(publicKey), publicKey, extensions }, keys, validity),
    key: pemOf(keys.privateKey),
  };
}

/** `authority` comes from `issueAuthority`. `hosts` are DNS names or IPv4 addresses. */
export function issueLeaf(authority: KeyPair, hosts: readonly string[], validity: Validity): KeyPair {
  const { publicKey, privateKey } = newKeys();
  const signer = { publicKey: new X509Certificate(authority.cert).publicKey, privateKey: authority.key };
  const names = hosts.map((host) =>
    isIPv4(host) ? tagged(0x87, Buffer.from(host.split(".").map(Number))) : tagged(0x82, Buffer.from(host)),
  );
  const extensions = [
    basicConstraints(),
    SIGNS_HANDSHAKES,
    FOR_SERVERS,
    extension("2.5.29.17", sequence(...names)),
    extension("2.5.29.35", sequence(tagged(0x80, keyIdOf(signer.publicKey)))),
  ];
  return {
    cert: certify({ subject: nameOf("kubewright"), publicKey, extensions }, signer, validity),
    key: pemOf(privateKey),
  };
}

/** Whether `issueLeaf` can sign with it. */
export function isOurAuthority(cert: string): boolean {
  try {
    const { raw, publicKey, ca } = new X509Certificate(cert);
    return ca && raw.includes(authorityName(publicKey));
  } catch {
    return false;
  }
}
