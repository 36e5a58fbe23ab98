// What a record holds, and how it is stored in a ConfigMap. Later releases must read this format. Pure.
import { TerminalError } from "../../core/errors.js";
import { digest, isObject, type JsonObject } from "../../core/json.js";
import { groupOf, type Init, type Stored } from "../../resource/kind.js";
import type { ConfigMap } from "../../resource/kinds.generated.js";
import { keyOf, type ObjectRef, type StoredObject } from "../../resource/metadata.js";
import type { Definition } from "../define/definition.js";
import type { ChildEntries } from "./child-entries.js";
import { describeInventory, type Inventory } from "./inventory.js";
import type { State } from "./resource-snapshot.js";
import type { RecordedThings, Thing } from "./things.js";

/** A label on each record. Its value is the format's version. */
export const RECORD = "kubewright.dev/record";
/** A label that names the record's controller. */
export const RECORD_OF = "kubewright.dev/record-of";

/** Labels on what lies beside the records: the claim on an outside thing's key, the want of a create, and a kubeconfig. */
export const CLAIM = "kubewright.dev/claim";
export const SAVED_WANT = "kubewright.dev/saved-want";
export const SAVED_KUBECONFIG = "kubewright.dev/saved-kubeconfig";

const FORMAT = "v1";
const DATA_KEY = "record.json";
/** The server stamps a create's two times a moment apart, with admission in between. */
const STAMP_SLACK_MS = 60_000;
const RESTORE_WAIT_MS = 24 * 3_600_000;

/** What the runtime must remember of one resource. A record with no entry is deleted. */
export interface Entries extends ChildEntries {
  /** `if-gone`: the finalizer is being added, so a delete may still overlook it. `now`: that has happened. */
  readonly finalize?: { readonly owed: "if-gone" | "now"; readonly state: State } | undefined;
  /** States in which the resource passed a filter, and so was some installation's. */
  readonly passedFilter?: readonly State[] | undefined;
  /** Beside `passedFilter`: `finalize` has finished, or is given up. */
  readonly finalized?: true | undefined;
  /** It stays for as long as the resource does, even if it lists nothing. */
  readonly externals?: RecordedThings | undefined;
  readonly inventory?: Inventory | undefined;
}

export interface Subject extends ObjectRef {
  readonly uid: string;
}

export interface StoredRecord {
  readonly resource: Subject;
  readonly entries: Entries;
  readonly configMap: Stored<typeof ConfigMap>["metadata"];
  /** Whether someone else made the ConfigMap, as a restore from a backup does. */
  readonly wasRestored: boolean;
}

type Owner = Pick<Definition, "name" | "kind">;

interface Content {
  readonly group: string;
  readonly kind: string;
  readonly resource: Subject;
  readonly entries: Entries;
}

export function recordSelector({ name }: Owner): string {
  return `${RECORD},${RECORD_OF}=${name}`;
}

export function recordName({ name, kind }: Owner, ref: ObjectRef): string {
  return `kubewright-record-${digest([name, groupOf(kind), kind.kind, keyOf(ref)], 24)}`;
}

/** Whether it is a record, or lies beside one. */
export function isRecord({ apiVersion, kind, metadata }: StoredObject): boolean {
  const labels = kind === "ConfigMap" ? [RECORD, CLAIM] : kind === "Secret" ? [SAVED_WANT, SAVED_KUBECONFIG] : [];
  return apiVersion === "v1" && labels.some((label) => metadata.labels?.[label] !== undefined);
}

/** The map with that key set, or removed if `value` is undefined. An empty map is no entry. */
export function withEntry<T>(
  map: Readonly<Record<string, T>> | undefined,
  key: string,
  value: T | undefined,
): Record<string, T> | undefined {
  const { [key]: _old, ...others } = map ?? {};
  const next = value === undefined ? others : { ...others, [key]: value };
  return Object.keys(next).length > 0 ? next : undefined;
}

export function encodeRecord(
  owner: Owner,
  { name, namespace, uid }: Subject,
  entries: Entries,
): Init<typeof ConfigMap> {
  const resource = { name, namespace, uid };
  const content: Content = { group: groupOf(owner.kind), kind: owner.kind.kind, resource, entries };
  return {
    metadata: { name: recordName(owner, resource), labels: { [RECORD]: FORMAT, [RECORD_OF]: owner.name } },
    data: { [DATA_KEY]: JSON.stringify(content) },
  };
}

/** Undefined for a record of another kind. It throws for one that cannot be read. */
export function decodeRecord(
  owner: Owner,
  fieldManager: string,
  { metadata, data }: Stored<typeof ConfigMap>,
): StoredRecord | undefined {
  const content = metadata.labels?.[RECORD] === FORMAT ? parse(data?.[DATA_KEY]) : undefined;
  if (content && (content.group !== groupOf(owner.kind) || content.kind !== owner.kind.kind)) return undefined;
  if (!content || metadata.name !== recordName(owner, content.resource)) {
    const why = "It was edited, or a later release wrote it. Run that release, or mend or delete the ConfigMap.";
    throw new TerminalError(`The record in ConfigMap ${keyOf(metadata)} cannot be read. ${why}`);
  }
  const { managedFields = [], ...configMap } = metadata;
  // A restore either drops our entry, or keeps it with a time from before the new ConfigMap was made.
  const isOurWrite = ({ manager, time }: JsonObject): boolean =>
    manager === fieldManager && Date.parse(String(time)) + STAMP_SLACK_MS >= Date.parse(metadata.creationTimestamp);
  return {
    resource: content.resource,
    entries: content.entries,
    configMap,
    wasRestored: !managedFields.some(isOurWrite),
  };
}

function parse(text = ""): Content | undefined {
  try {
    const content = JSON.parse(text) as Content;
    return content.resource.name && content.resource.uid && isObject(content.entries) ? content : undefined;
  } catch {
    return undefined;
  }
}

/** A restore may bring a record back long before its resource. */
export function mayPrecedeResource({ wasRestored, configMap }: StoredRecord, nowMs: number): boolean {
  return wasRestored && nowMs < Date.parse(configMap.creationTimestamp) + RESTORE_WAIT_MS;
}

/** For a resource that went unseen. A person may have removed its finalizer, so as to keep what the record lists. */
export function risksPrecious({ finalize, externals, inventory }: Entries): boolean {
  const hasPrecious = externals?.things.some((it) => !it.disposable) || describeInventory(inventory).length > 0;
  return finalize?.owed === "if-gone" && hasPrecious;
}

/** Whether the record holds work that only the operator can finish. */
export function isOwed({ finalize, replacements }: Entries): boolean {
  return finalize !== undefined || replacements !== undefined;
}

/** For any controller's record. Undefined if it cannot be read. */
export function thingsIn({
  metadata,
  data,
}: Stored<typeof ConfigMap>): { readonly resource: string; readonly things: readonly Thing[] } | undefined {
  const content = metadata.labels?.[RECORD] === FORMAT ? parse(data?.[DATA_KEY]) : undefined;
  return (
    content && {
      resource: `${content.kind} ${keyOf(content.resource)}`,
      things: content.entries.externals?.things ?? [],
    }
  );
}

/** For any controller's record. True if it cannot be read. */
export function mayListThing(record: Stored<typeof ConfigMap>, wanted: Pick<Thing, "external" | "key">): boolean {
  return (
    thingsIn(record)?.things.some(({ external, key }) => external === wanted.external && key === wanted.key) ?? true
  );
}

/** What a resource may use of the record under its name. A new one inherits nothing, and a restored one its finished Jobs, outside things and inventory. */
export function entriesFor(record: StoredRecord | undefined, uid: string): Entries {
  if (record?.resource.uid === uid) return record.entries;
  if (!record?.wasRestored) return {};
  const { finishedJobs, externals, inventory } = record.entries;
  return { finishedJobs, externals, inventory };
}
