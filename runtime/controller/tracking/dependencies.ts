// Promise: a resource runs again once anything that its run read differs from what the run accounted for.
// Race: an object may change between a read and the end of the run. So a read subscribes at once, and of two reads
// of one object the first counts.
import type { ObjectId } from "../../resource/kind.js";
import { keyOf, type ObjectRef, type StoredObject } from "../../resource/metadata.js";
import type { Users } from "./users.js";
import { isMissedBy, type ListQuery, type ListRead, type Reader, type WatchedKind } from "./watched-kind.js";

/** A resourceVersion, or undefined for an object that does not exist. */
export type Version = string | undefined;

export interface OwnWrite {
  /** What the write was made on. Undefined if it made the object. */
  readonly before: StoredObject | undefined;
  readonly after: StoredObject;
}

/** Our own write starts no run, if it was made on the version that was `seen`. Otherwise it carries another's change. */
export function accountedVersion(seen: Version, { before, after }: OwnWrite): Version {
  return seen === before?.metadata.resourceVersion ? after.metadata.resourceVersion : seen;
}

interface Read {
  readonly watched: WatchedKind;
  readonly key: string;
  readonly version: Version;
}

interface Listed extends ListRead {
  readonly watched: WatchedKind;
}

/** What one run read, and at which versions. */
export class Dependencies implements Reader {
  readonly resourceKey: string;
  readonly #reads = new Map<ObjectId, Read>();
  readonly #lists: Listed[] = [];
  #used: Map<string, Users> | undefined;

  constructor(resourceKey: string) {
    this.resourceKey = resourceKey;
  }

  read(watched: WatchedKind, ref: ObjectRef, object: StoredObject | undefined): void {
    this.#addRead(watched.idOf(ref), { watched, key: keyOf(ref), version: object?.metadata.resourceVersion });
  }

  /** A list depends on whatever may yet join it, and on each member. Returns the function that takes the members. */
  beginList(watched: WatchedKind, query: ListQuery): (members: readonly StoredObject[]) => void {
    const keys = new Set<string>();
    this.#addList({ watched, query, members: keys });
    return (members) => {
      for (const member of members) {
        keys.add(keyOf(member.metadata));
        this.read(watched, member.metadata, member);
      }
    };
  }

  /** Keeps something open for as long as the resource depends on this run. It replaces what had that `purpose`. */
  use(purpose: string, users: Users): void {
    this.#used ??= new Map();
    const earlier = this.#used.get(purpose);
    if (earlier === users) return;
    this.#used.set(purpose, users);
    users.add(this, purpose);
    earlier?.delete(this, purpose);
  }

  accountFor(id: ObjectId, write: OwnWrite): void {
    const read = this.#reads.get(id);
    if (read) this.#reads.set(id, { ...read, version: accountedVersion(read.version, write) });
  }

  /** A run that did not get to its end still depends on what it had no chance to read again. */
  inherit(earlier: Dependencies): void {
    for (const [id, read] of earlier.#reads) this.#addRead(id, read);
    for (const [purpose, users] of earlier.#used ?? []) if (!this.#used?.has(purpose)) this.use(purpose, users);
    // Lists cannot be compared, so the nth list of this run stands in for the nth of the last.
    for (const list of earlier.#lists.slice(this.#lists.length)) this.#addList(list);
  }

  /** Ends every subscription. */
  release(): void {
    for (const { watched, key } of this.#reads.values()) watched.unsubscribe(key, this);
    for (const list of this.#lists) list.watched.unsubscribeList(list);
    for (const [purpose, users] of this.#used ?? []) users.delete(this, purpose);
  }

  has(id: ObjectId): boolean {
    return this.#reads.has(id);
  }

  versionOf(id: ObjectId): Version {
    return this.#reads.get(id)?.version;
  }

  versions(): (readonly [ObjectId, Version])[] {
    return [...this.#reads].map(([id, { version }]) => [id, version]);
  }

  /** Whether the run knew the object in its `latest` state. One that it never read counts as absent. */
  accountsFor(watched: WatchedKind, ref: ObjectRef, latest: StoredObject | undefined): boolean {
    if (latest && this.#lists.some((list) => list.watched === watched && isMissedBy(list, latest))) return false;
    return this.#reads.get(watched.idOf(ref))?.version === latest?.metadata.resourceVersion;
  }

  #addRead(id: ObjectId, read: Read): void {
    if (this.#reads.has(id)) return;
    this.#reads.set(id, read);
    read.watched.subscribe(read.key, this);
  }

  #addList({ watched, query, members }: Omit<Listed, "reader">): void {
    const list = { reader: this, watched, query, members };
    this.#lists.push(list);
    watched.subscribeList(list);
  }
}
