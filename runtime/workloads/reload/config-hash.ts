// Names a ConfigMap or Secret, and hashes its data.
import { createHash, createHmac } from "node:crypto";
import { TerminalError } from "../../core/errors.js";
import { compareText } from "../../core/json.js";
import type { StringMap } from "../../resource/metadata.js";

/** A ConfigMap or Secret, as the server sends it. */
export interface ConfigSource {
  readonly kind: "ConfigMap" | "Secret";
  readonly metadata: {
    readonly name: string;
    readonly namespace?: string | undefined;
    /** A Secret needs it. */
    readonly uid?: string | undefined;
  };
  readonly data?: StringMap | undefined;
  readonly binaryData?: StringMap | undefined;
}

type Hashed = Omit<ConfigSource, "metadata"> & Partial<Pick<ConfigSource, "metadata">>;

function entriesOf({ kind, data, binaryData }: Hashed): [key: string, value: string][] {
  const encoded = Object.entries(data ?? {}).map(([key, value]): [string, string] => [
    key,
    Buffer.from(value, kind === "Secret" ? "base64" : "utf8").toString("base64"),
  ]);
  return [...encoded, ...Object.entries(binaryData ?? {})];
}

/** A ConfigMap hides nothing, and with no key its hash survives a restore. */
function keyFor({ kind, metadata }: Hashed): string {
  if (kind !== "Secret") return "";
  if (metadata?.uid) return metadata.uid;
  const fix = "Give it as a read or an apply returned it.";
  throw new TerminalError(`A Secret's hash is keyed by its metadata.uid, and this Secret has none. ${fix}`);
}

/**
 * The hash of a ConfigMap's or Secret's data. No two contents share one. A Secret's is keyed by its uid, so whoever
 * reads only the hash cannot test guesses at the data.
 */
export function configHash(source: Omit<ConfigSource, "metadata"> & Partial<Pick<ConfigSource, "metadata">>): string {
  const entries = entriesOf(source).sort(([a], [b]) => compareText(a, b));
  // It must fit in a label's value.
  return `v2-${createHmac("sha256", keyFor(source)).update(JSON.stringify(entries)).digest("hex").slice(0, 40)}`;
}

/** The hash that Reloader writes, as our releases up to 0.2 did. It has no key and can collide, so it is only compared. */
export function reloaderHash(source: Hashed): string {
  const encoding = source.kind === "Secret" ? "base64" : "utf8";
  const entries = [...Object.entries(source.data ?? {}), ...Object.entries(source.binaryData ?? {})]
    .map(([key, value]) => Buffer.concat([Buffer.from(`${key}=`), Buffer.from(value, encoding)]))
    .sort((a, b) => a.compare(b));
  const hash = createHash("sha1");
  entries.forEach((entry, index) => hash.update(index > 0 ? ";" : "").update(entry));
  return hash.digest("hex");
}

/** `configmap/app` */
export function sourceId(source: Pick<ConfigSource, "kind" | "metadata">): string {
  return `${source.kind.toLowerCase()}/${source.metadata.name}`;
}
