// Reads and writes the record of which data a workload's pods run with.
import { compareText, isObject, type JsonObject, own } from "../../core/json.js";
import type { Draft, Kind, Stored } from "../../resource/kind.js";
import type { StoredObject } from "../../resource/metadata.js";
import { CONFIG_HASHES, LAST_RELOADED_FROM } from "../annotations.js";
import { annotate, findPodTemplate } from "../pod-template.js";
import type { WorkloadStrategy } from "../strategies/strategy.js";
import { type ConfigSource, configHash, sourceId } from "./config-hash.js";
import type { SourceRef } from "./references.js";

/** `STAKATER_MY_CONFIG_CONFIGMAP` */
export function envNameFor({ kind, metadata }: SourceRef): string {
  const name = metadata.name
    .toUpperCase()
    .replace(/[^A-Z0-9]+/g, "_")
    .replace(/^_/, "");
  return `STAKATER_${name}_${kind.toUpperCase()}`;
}

/** Anyone who can edit the workload can write anything here. */
function parseRecord(text: string | undefined): JsonObject {
  try {
    const value: unknown = JSON.parse(text ?? "{}");
    return isObject(value) ? value : {};
  } catch {
    return {};
  }
}

export function readHashes(workload: StoredObject): JsonObject {
  return parseRecord(workload.metadata.annotations?.[CONFIG_HASHES]);
}

export function writeHashes(draft: Draft<StoredObject>, hashes: JsonObject): void {
  const entries = Object.entries(hashes).sort(([a], [b]) => compareText(a, b));
  if (entries.length > 0) annotate(draft, CONFIG_HASHES, JSON.stringify(Object.fromEntries(entries)));
  else delete draft.metadata.annotations?.[CONFIG_HASHES];
}

/** The hash of `source` that the workload is known to run with: from our record, or else from what Reloader wrote. */
export function recordedHash<K extends Kind>(
  kind: K,
  workload: NoInfer<Stored<K>>,
  source: SourceRef,
  strategy?: WorkloadStrategy,
): string | undefined {
  const ours = own(readHashes(workload), sourceId(source));
  if (typeof ours === "string") return ours;
  const template = findPodTemplate(kind, workload, strategy);
  const last = parseRecord(template?.metadata?.annotations?.[LAST_RELOADED_FROM]);
  if (last.kind === source.kind.toLowerCase() && last.name === source.metadata.name && typeof last.hash === "string") {
    return last.hash;
  }
  const variable = envNameFor(source);
  // `a.b` and `a-b` share a variable, which then says nothing about the one that did not write it.
  const rival = (id: string): boolean => envNameFor({ kind: source.kind, metadata: { name: id } }) === variable;
  if (last.kind === source.kind.toLowerCase() && typeof last.name === "string" && rival(last.name)) return undefined;
  return template?.spec?.containers.flatMap(({ env = [] }) => env).find(({ name }) => name === variable)?.value;
}

/**
 * Records the present hash of each source that has none yet, and forgets all other sources. It restarts nothing, and
 * lets a change be noticed even if it is made while the operator is down. Call it inside `updateWorkload`.
 */
export function trackSources<K extends Kind>(
  kind: K,
  draft: NoInfer<Draft<Stored<K>>>,
  sources: readonly ConfigSource[],
  strategy?: WorkloadStrategy,
): void {
  const workload = draft as StoredObject;
  const entries = sources.map(
    (source) => [sourceId(source), recordedHash<Kind>(kind, workload, source, strategy) ?? configHash(source)] as const,
  );
  writeHashes(workload as Draft<StoredObject>, Object.fromEntries(entries));
}
