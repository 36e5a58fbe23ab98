// Promise: no read is older than this process's own last write.
// Race: the server answers a write before the watch delivers it, so a run that starts in between would make the same
// write again. Each answer is therefore laid over the watch's store until the watch has come as far.
import { compareVersions, keyOf, type ObjectRef, type StoredMeta, type StoredObject } from "../resource/metadata.js";

/** What one watch has delivered. */
export interface Delivered {
  readonly resourceVersion: string;
  readonly store: { get(ref: ObjectRef): StoredObject | undefined };
}

type Ahead = { readonly ref: ObjectRef; readonly version: string } & (
  | { readonly was: "stored"; readonly object: StoredObject }
  | { readonly was: "moved-out-of-selector" }
  // A delete brings no version of its own. It has the object's last one, and is tracked by uid.
  | { readonly was: "deleted"; readonly uid: string | undefined }
);

const MAX_UNSEEN_DELETES = 256;

/** Our writes that one watch has yet to deliver. */
export class OwnWrites {
  readonly #delivered: Delivered;
  readonly #ahead = new Map<string, Ahead>();
  /** The uids of objects that we deleted while they were not cached. A lagging watch may still add them. */
  readonly #unseenDeletes = new Set<string>();
  /** What had been answered when the latest list began. */
  #beforeList: { readonly writes: readonly Ahead[]; readonly deletes: readonly string[] } | undefined;

  constructor(delivered: Delivered) {
    this.#delivered = delivered;
  }

  /** The delivered object, or our own later write to it. */
  view(ref: ObjectRef): StoredObject | undefined {
    const ahead = this.#ahead.size > 0 ? this.#ahead.get(keyOf(ref)) : undefined;
    if (ahead && this.#isAhead(ahead)) return ahead.was === "stored" ? ahead.object : undefined;
    const stored = this.#delivered.store.get(ref);
    return stored && this.#unseenDeletes.has(stored.metadata.uid) ? undefined : stored;
  }

  /** These delivered objects as our writes left them, with all else that we wrote. The caller filters again. */
  viewAll(stored: StoredObject[]): StoredObject[] {
    if (this.#ahead.size + this.#unseenDeletes.size === 0) return stored;
    const refs = new Map<string, ObjectRef>(stored.map(({ metadata }) => [keyOf(metadata), metadata]));
    for (const [key, { ref }] of this.#ahead) refs.set(key, ref);
    return [...refs.values()].flatMap((ref) => this.view(ref) ?? []);
  }

  /** Our write, if it made exactly this version. Its echo can then do without a copy of its own. */
  storedAt(metadata: StoredMeta): StoredObject | undefined {
    const ahead = this.#ahead.size > 0 ? this.#ahead.get(keyOf(metadata)) : undefined;
    const isThatWrite = ahead?.was === "stored" && ahead.version === metadata.resourceVersion;
    return isThatWrite && ahead.object.metadata.uid === metadata.uid ? ahead.object : undefined;
  }

  /** Whether this version is later than all that is known. Versions with no order, as in some aggregated APIs, are not. */
  isNews(ref: ObjectRef, version: string): boolean {
    const known = this.#ahead.get(keyOf(ref))?.version;
    if (known !== undefined && !(compareVersions(version, known) > 0)) return false;
    return compareVersions(version, this.#delivered.resourceVersion) > 0;
  }

  noteStored(object: StoredObject): void {
    const { name, namespace, resourceVersion: version } = object.metadata;
    this.#note({ was: "stored", ref: { name, namespace }, version, object });
  }

  noteMovedOutOfSelector({ name, namespace }: ObjectRef, version: string): void {
    this.#note({ was: "moved-out-of-selector", ref: { name, namespace }, version });
  }

  /** `lastVersion` is given if the server answered with the object. */
  noteDeleted({ name, namespace }: ObjectRef, uid: string | undefined, lastVersion: string | undefined): void {
    const ref = { name, namespace };
    const known = this.view(ref)?.metadata;
    if (known && known.uid === uid) {
      this.#holdOnlyIfAhead({ was: "deleted", ref, version: known.resourceVersion, uid });
      return;
    }
    if (lastVersion !== undefined && (!known || compareVersions(known.resourceVersion, lastVersion) < 0)) {
      this.#holdOnlyIfAhead({ was: "deleted", ref, version: lastVersion, uid });
    }
    if (uid !== undefined) this.#rememberUnseenDelete(uid);
  }

  /** The watch has delivered an event about this object. */
  observed(ref: ObjectRef): void {
    const ahead = this.#ahead.size > 0 ? this.#ahead.get(keyOf(ref)) : undefined;
    if (ahead) this.#holdOnlyIfAhead(ahead);
  }

  /** The watch has moved on without an event for each object. Returns what we wrote and it will never deliver. */
  catchUp(): StoredObject[] {
    return this.#forget([...this.#ahead.values()].filter((ahead) => !this.#isAhead(ahead)));
  }

  listBegan(): void {
    this.#beforeList = { writes: [...this.#ahead.values()], deletes: [...this.#unseenDeletes] };
  }

  /**
   * A list holds every write from before it began, unless a restore has undone that. So the list counts, whatever the
   * versions say. Returns what we wrote and the watch will never deliver.
   */
  listStored(): StoredObject[] {
    const { writes = [], deletes = [] } = this.#beforeList ?? {};
    this.#beforeList = undefined;
    for (const uid of deletes) this.#unseenDeletes.delete(uid);
    const covered = writes.filter((write) => this.#ahead.get(keyOf(write.ref)) === write);
    return [...this.#forget(covered), ...this.catchUp()];
  }

  #note(write: Ahead): void {
    if (this.isNews(write.ref, write.version)) this.#ahead.set(keyOf(write.ref), write);
  }

  #holdOnlyIfAhead(write: Ahead): void {
    if (this.#isAhead(write)) this.#ahead.set(keyOf(write.ref), write);
    else this.#ahead.delete(keyOf(write.ref));
  }

  #isAhead(write: Ahead): boolean {
    const { resourceVersion, store } = this.#delivered;
    if (compareVersions(resourceVersion, write.version) < 0) return true;
    return write.was === "deleted" && write.uid !== undefined && store.get(write.ref)?.metadata.uid === write.uid;
  }

  #forget(writes: readonly Ahead[]): StoredObject[] {
    for (const { ref } of writes) this.#ahead.delete(keyOf(ref));
    return writes.flatMap((write) => (write.was === "stored" && !this.#storeHas(write) ? [write.object] : []));
  }

  /** Whether the store has this write, or a later one. */
  #storeHas({ ref, version }: Ahead): boolean {
    const stored = this.#delivered.store.get(ref);
    return stored !== undefined && compareVersions(stored.metadata.resourceVersion, version) >= 0;
  }

  #rememberUnseenDelete(uid: string): void {
    this.#unseenDeletes.add(uid);
    if (this.#unseenDeletes.size <= MAX_UNSEEN_DELETES) return;
    const [oldest = uid] = this.#unseenDeletes;
    this.#unseenDeletes.delete(oldest);
  }
}
