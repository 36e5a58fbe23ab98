// Reads and writes the record of which data a workload's pods run with.
//
// `kubectl rollout undo` gives a Deployment the annotations of the old revision, and an old record would have the undo
// reloaded away. It leaves labels alone. So a Deployment has each hash in a label too, and the label counts first.
import { compareText, digest, type JsonObject, own } from "../../core/json.js";
import { type Draft, type Kind, resourceName, type Stored } from "../../resource/kind.js";
import type { StoredObject } from "../../resource/metadata.js";
import { CONFIG_HASH_PREFIX, CONFIG_HASHES } from "../annotations.js";
import { annotate, findPodTemplate } from "../pod-template.js";
import type { WorkloadStrategy } from "../strategies/strategy.js";
import { type ConfigSource, configHash, reloaderHash, sourceId } from "./config-hash.js";
import type { SourceRef } from "./references.js";
import { parseRecord, stampedHashes } from "./stamps.js";

/** A stamp that someone else wrote may be no valid label value. A deleted source's hash is empty. */
const HASH = /^((v2-)?[0-9a-f]{40})?$/;

/** A source's name may be too long for a label. */
const labelFor = (id: string): string => `${CONFIG_HASH_PREFIX}${digest(id, 16)}`;

function readAnnotation(workload: StoredObject): JsonObject {
  return parseRecord(workload.metadata.annotations?.[CONFIG_HASHES]);
}

function writeAnnotation(draft: Draft<StoredObject>, hashes: JsonObject): void {
  const entries = Object.entries(hashes).sort(([a], [b]) => compareText(a, b));
  if (entries.length > 0) annotate(draft, CONFIG_HASHES, JSON.stringify(Object.fromEntries(entries)));
  else delete draft.metadata.annotations?.[CONFIG_HASHES];
}

function writeLabel(kind: Kind, { metadata }: Draft<StoredObject>, id: string, hash: string): void {
  if (resourceName(kind) !== "deployments.apps" || !HASH.test(hash)) return;
  metadata.labels ??= {};
  metadata.labels[labelFor(id)] = hash;
}

function removeLabels({ metadata: { labels = {} } }: Draft<StoredObject>): void {
  for (const key of Object.keys(labels)) if (key.startsWith(CONFIG_HASH_PREFIX)) delete labels[key];
}

export function ownRecordOf(workload: StoredObject, source: SourceRef): string | undefined {
  const id = sourceId(source);
  const hash = workload.metadata.labels?.[labelFor(id)] ?? own(readAnnotation(workload), id);
  return typeof hash === "string" ? hash : undefined;
}

export function recordHash(kind: Kind, draft: Draft<StoredObject>, source: SourceRef, hash: string): void {
  writeAnnotation(draft, { ...readAnnotation(draft), [sourceId(source)]: hash });
  writeLabel(kind, draft, sourceId(source), hash);
}

/** Reloader's hash of the source's present data stands for ours. */
function translated(hash: string, source: ConfigSource): string {
  const isWhole = source.kind === "ConfigMap" || source.metadata.uid !== undefined;
  return isWhole && hash === reloaderHash(source) ? configHash(source) : hash;
}

/**
 * The hash of `source` that the workload is known to run with: from our record, or else from what Reloader wrote. Given
 * the source with its data, it equals `configHash(source)` if the workload is up to date.
 */
export function recordedHash<K extends Kind>(
  kind: K,
  workload: NoInfer<Stored<K>>,
  source: ConfigSource,
  strategy?: WorkloadStrategy,
): string | undefined {
  const recorded = ownRecordOf(workload, source);
  const found = recorded === undefined ? stampedHashes(findPodTemplate(kind, workload, strategy), source) : [recorded];
  const hashes = found.map((hash) => translated(hash, source));
  return hashes.find((hash, index) => hash !== found[index]) ?? hashes[0];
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
  const workload = draft as Draft<StoredObject>;
  const hashOf = (source: ConfigSource): string =>
    recordedHash<Kind>(kind, workload, source, strategy) ?? configHash(source);
  const entries = sources.map((source) => [sourceId(source), hashOf(source)] as const);
  writeAnnotation(workload, Object.fromEntries(entries));
  removeLabels(workload);
  for (const [id, hash] of entries) writeLabel(kind, workload, id, hash);
}
