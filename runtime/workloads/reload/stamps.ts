// Reads what a reload, ours or Reloader's, left in a pod template.
import { digest, isObject, type JsonObject } from "../../core/json.js";
import type { EnvVar, PodTemplateSpec } from "../../resource/kinds.generated.js";
import { LAST_RELOADED_FROM } from "../annotations.js";
import type { SourceRef } from "./references.js";

/** `STAKATER_MY_CONFIG_CONFIGMAP`. Reloader gives that to `my.config` and `my--config` too. */
export function reloaderEnvName({ kind, metadata }: SourceRef): string {
  const name = metadata.name
    .toUpperCase()
    .replace(/[^A-Z0-9]+/g, "_")
    .replace(/^_/, "");
  return `STAKATER_${name}_${kind.toUpperCase()}`;
}

/** Reloader's variable, with a digest of the name wherever another name could have the same one. */
export function envNameFor(source: SourceRef): string {
  const { name } = source.metadata;
  return reloaderEnvName(source) + (/^[a-z0-9]+(-[a-z0-9]+)*$/.test(name) ? "" : `_${digest(name, 8).toUpperCase()}`);
}

const isReloaderHash = (value: unknown): boolean => typeof value === "string" && /^[0-9a-f]{40}$/.test(value);

/** Whether a variable may be this source's. A hash of ours under Reloader's name belongs to the name with no digest. */
export function isVariableOf(source: SourceRef, { name, value }: EnvVar): boolean {
  return name === envNameFor(source) || (name === reloaderEnvName(source) && isReloaderHash(value));
}

/** Anyone who can edit the workload can write anything here. */
export function parseRecord(text: string | undefined): JsonObject {
  try {
    const value: unknown = JSON.parse(text ?? "{}");
    return isObject(value) ? value : {};
  } catch {
    return {};
  }
}

/** The hashes of `source` in a template. There are two only if Reloader 1 has used both of its strategies on it. */
export function stampedHashes(template: PodTemplateSpec | undefined, source: SourceRef): string[] {
  const last = parseRecord(template?.metadata?.annotations?.[LAST_RELOADED_FROM]);
  const annotated = last.name === source.metadata.name && typeof last.hash === "string" ? [last.hash] : [];
  // We and Reloader 2 write `kind: "configmap"`, on every reload.
  if (last.kind === source.kind.toLowerCase() && typeof last.name === "string") {
    if (last.name === source.metadata.name) return annotated;
    // Reloader's variable for `a.b` and `a-b` says nothing about the one that did not write it.
    const isRival = reloaderEnvName({ kind: source.kind, metadata: { name: last.name } }) === reloaderEnvName(source);
    if (isRival && isReloaderHash(last.hash)) return [];
  }
  const value = template?.spec?.containers.flatMap(({ env = [] }) => env).find((it) => isVariableOf(source, it))?.value;
  const inVariable = value === undefined ? [] : [value];
  // Reloader 1 writes `type: "CONFIGMAP"`, and either the annotation or the variable.
  return last.type === source.kind.toUpperCase() ? [...annotated, ...inVariable] : inVariable;
}
