// One kind that a controller declared, and which of the controller's resources read what of it.
// It tells the kind's cache which objects to keep whole: the children, and whatever is subscribed to.
import type { Selection } from "../../cache/cluster.js";
import type { ChildInterest, Interest } from "../../cache/interests.js";
import type { KindUse } from "../../cache/policy.js";
import { isStub } from "../../cache/stub.js";
import { SetMap } from "../../core/collections.js";
import { type Kind, kindId, type ObjectId, objectId, sameKind } from "../../resource/kind.js";
import { controllerOf, keyOf, type ObjectRef, type StoredObject } from "../../resource/metadata.js";
import { selectorMatcher } from "../../resource/selector.js";
import { PAUSED_AT } from "../../workloads/annotations.js";
import { APPLIED_BY, CHILD_OF, isInventoried, OWNED_AS, OWNER } from "../children/child-owner.js";
import type { KindLists } from "../define/declared-kinds.js";
import type { Definition } from "../define/definition.js";
import { ListIndex } from "./list-index.js";

export interface Reader {
  /** The key of the resource whose run made the read. */
  readonly resourceKey: string;
}

/** A `ctx.list`. */
export interface ListQuery extends Selection {
  /** The user's own test. It needs the whole object. */
  readonly filter: ((object: StoredObject) => boolean) | undefined;
}

export interface ListRead {
  readonly reader: Reader;
  readonly query: ListQuery;
  /** The keys that it returned. */
  readonly members: ReadonlySet<string>;
}

export interface WatchedKindListener {
  /** A subscription to a key or a list has ended. */
  unsubscribed(what: string | Selection): void;
  /** An optional kind has come or gone. */
  presenceChanged(): void;
}

/** How a controller's lists use a kind. A selector in `writes` narrows reads too, unless another entry needs more. */
export function useOf(kind: Kind, { owns, reads, writes, workloads }: KindLists): KindUse {
  const isThisKind = (other: Kind): boolean => kindId(other) === kindId(kind);
  const selectorsIn = (entries: Definition["reads"]): string[] =>
    entries.filter((entry) => isThisKind(entry.kind)).map(({ labelSelector }) => labelSelector);
  const [read, written] = [selectorsIn(reads), selectorsIn(writes)];
  const isWritten = written.includes("") || [...owns, ...workloads.map((entry) => entry.kind)].some(isThisKind);
  const selectors = isWritten && read.length === 0 ? [] : [...new Set([...read, ...written.filter(Boolean)])];
  return { kind, selectors, isWritten };
}

/** Every kind in the controller's lists, once. */
export function declaredKinds({ owns, reads, writes, workloads }: KindLists): Kind[] {
  const kinds = [...owns, ...[...writes, ...workloads, ...reads].map(({ kind }) => kind)];
  return [...new Map(kinds.map((kind) => [kindId(kind), kind])).values()];
}

export class WatchedKind implements Interest {
  readonly kind: Kind;
  readonly selectors: readonly string[];
  readonly isOptional: boolean;
  readonly annotations = [APPLIED_BY, CHILD_OF, OWNER, OWNED_AS, PAUSED_AT];
  /** Undefined unless the kind is in `owns`. */
  readonly children: ChildInterest | undefined;
  readonly #matchers: ReturnType<typeof selectorMatcher>[];
  readonly #listener: WatchedKindListener;
  readonly #idSuffix: string;
  readonly #readersByKey = new SetMap<string, Reader>();
  readonly #lists = new ListIndex<ListRead>();

  /** `place` tells its objects from those that another watch of the kind has under the same names. */
  constructor(kind: Kind, definition: Definition, listener: WatchedKindListener, place?: string) {
    const isChild = (object: StoredObject): boolean => {
      const controller = controllerOf(object);
      if (controller) return sameKind(controller, definition.kind);
      return object.metadata.annotations?.[APPLIED_BY] === definition.name && isInventoried(object);
    };
    const isOwned = definition.owns.some((owned) => kindId(owned) === kindId(kind));
    this.kind = kind;
    this.selectors = useOf(kind, definition).selectors;
    this.children = isOwned ? { isChild, labelSelector: `${APPLIED_BY}=${definition.name}` } : undefined;
    this.#matchers = this.selectors.map(selectorMatcher);
    this.#listener = listener;
    this.#idSuffix = place === undefined ? "" : ` in ${place}`;
    this.isOptional = definition.optional.has(kindId(kind));
  }

  get isOwned(): boolean {
    return this.children !== undefined;
  }

  /** How many keys and lists have a subscriber. */
  get subscriptions(): number {
    return this.#readersByKey.size + this.#lists.size;
  }

  idOf(ref: ObjectRef): ObjectId {
    return `${objectId(this.kind, ref)}${this.#idSuffix}`;
  }

  /** Whether the controller's declaration lets it read this object. */
  shows({ metadata }: StoredObject): boolean {
    return this.#matchers.length === 0 || this.#matchers.some((matches) => matches(metadata.labels));
  }

  wants(object: StoredObject): boolean {
    if (this.children?.isChild(object) || this.#readersByKey.get(keyOf(object.metadata))) return true;
    return !this.#lists.selecting(object).next().done;
  }

  presenceChanged(): void {
    this.#listener.presenceChanged();
  }

  subscribe(key: string, reader: Reader): void {
    this.#readersByKey.add(key, reader);
  }

  unsubscribe(key: string, reader: Reader): void {
    this.#readersByKey.delete(key, reader);
    if (!this.#readersByKey.get(key)) this.#listener.unsubscribed(key);
  }

  subscribeList(list: ListRead): void {
    this.#lists.add(list);
  }

  unsubscribeList(list: ListRead): void {
    this.#lists.delete(list);
    this.#listener.unsubscribed(list.query);
  }

  /** Those that read this object, by name or as a member of a list. */
  readersOf({ metadata }: StoredObject): Reader[] {
    return [...(this.#readersByKey.get(keyOf(metadata)) ?? [])];
  }

  /** Those with a list that lacked this object, and that it now belongs to. */
  listersMissing(object: StoredObject): Reader[] {
    return [...this.#lists.selecting(object)].filter((list) => isMissedBy(list, object)).map(({ reader }) => reader);
  }
}

/** Whether the object belongs in a list that lacked it. If a filter cannot tell, or throws, a run must find out. */
export function isMissedBy({ query, members }: ListRead, object: StoredObject): boolean {
  if (query.namespace !== undefined && query.namespace !== object.metadata.namespace) return false;
  if (members.has(keyOf(object.metadata)) || !query.selects(object)) return false;
  try {
    return !query.filter || isStub(object) || query.filter(object);
  } catch {
    return true;
  }
}
