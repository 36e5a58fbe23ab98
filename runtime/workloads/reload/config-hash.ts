// Names a ConfigMap or Secret, and hashes its data.
import { createHash } from "node:crypto";
import type { StringMap } from "../../resource/metadata.js";

/** A ConfigMap or Secret, as the server sends it. */
export interface ConfigSource {
  readonly kind: "ConfigMap" | "Secret";
  readonly metadata: { readonly name: string; readonly namespace?: string | undefined };
  readonly data?: StringMap | undefined;
  readonly binaryData?: StringMap | undefined;
}

/** The hash of a ConfigMap's or Secret's data, equal to Reloader's. It is unsalted SHA-1. */
export function configHash(source: Pick<ConfigSource, "kind" | "data" | "binaryData">): string {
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
