// One kind that a controller declared, and which of the controller's resources read what of it.
import type { KindUse } from "../../cache/policy.js";
import { SetMap } from "../../core/collections.js";
import { type Kind, kindId } from "../../resource/kind.js";
import { keyOf, type StoredObject } from "../../resource/metadata.js";
import { selectorMatcher } from "../../resource/selector.js";
import type { Definition } from "../define/definition.js";

export interface Reader {
  /** The key of the resource whose run made the read. */
  readonly resourceKey: string;
}

/** A `ctx.list`. */
export interface ListQuery {
  /** Undefined for all namespaces. */
  readonly namespace: string | undefined;
  matches(object: StoredObject): boolean;
}

export interface ListRead {
  readonly reader: Reader;
  readonly query: ListQuery;
  /** The keys that it returned. */
  readonly members: ReadonlySet<string>;
}

export class WatchedKind implements KindUse {
  readonly kind: Kind;
  readonly selectors: readonly string[];
  readonly isOwned: boolean;
  readonly isWritten: boolean;
  readonly #matchers: ReturnType<typeof selectorMatcher>[];
  readonly #readersByKey = new SetMap<string, Reader>();
  readonly #listsByNamespace = new SetMap<string | undefined, ListRead>();

  constructor(kind: Kind, { owns, reads, writes, workloads }: Definition) {
    const isThisKind = (other: Kind): boolean => kindId(other) === kindId(kind);
    this.kind = kind;
    this.selectors = reads.filter((read) => isThisKind(read.kind)).map(({ labelSelector }) => labelSelector);
    this.isOwned = owns.some(isThisKind);
    this.isWritten = this.isOwned || writes.some(isThisKind) || workloads.some((entry) => isThisKind(entry.kind));
    this.#matchers = this.selectors.map(selectorMatcher);
  }

  /** How many keys and namespaces have a subscriber. */
  get subscriptions(): number {
    return this.#readersByKey.size + this.#listsByNamespace.size;
  }

  /** Whether the controller's declaration lets it read this object. */
  shows({ metadata }: StoredObject): boolean {
    return this.#matchers.length === 0 || this.#matchers.some((matches) => matches(metadata.labels));
  }

  subscribe(key: string, reader: Reader): void {
    this.#readersByKey.add(key, reader);
  }

  unsubscribe(key: string, reader: Reader): void {
    this.#readersByKey.delete(key, reader);
  }

  subscribeList(list: ListRead): void {
    this.#listsByNamespace.add(list.query.namespace, list);
  }

  unsubscribeList(list: ListRead): void {
    this.#listsByNamespace.delete(list.query.namespace, list);
  }

  /** Those that read this object, by name or as a member of a list. */
  readersOf({ metadata }: StoredObject): Reader[] {
    return [...(this.#readersByKey.get(keyOf(metadata)) ?? [])];
  }

  /** Those with a list that lacked this object, and that it now belongs to. */
  listersMissing(object: StoredObject): Reader[] {
    if (this.#listsByNamespace.size === 0) return [];
    return [...new Set([undefined, object.metadata.namespace])]
      .flatMap((namespace) => [...(this.#listsByNamespace.get(namespace) ?? [])])
      .filter((list) => isMissedBy(list, object))
      .map(({ reader }) => reader);
  }
}

/** Every kind in the controller's lists, by `kindId`. */
export function watchedKindsOf(definition: Definition): Map<string, WatchedKind> {
  const { owns, reads, writes, workloads } = definition;
  const kinds = [...owns, ...writes, ...[...workloads, ...reads].map(({ kind }) => kind)];
  return new Map(kinds.map((kind) => [kindId(kind), new WatchedKind(kind, definition)]));
}

/** Whether the object belongs in a list that lacked it. A filter that throws says yes, so that a run reports the error. */
export function isMissedBy({ query, members }: ListRead, object: StoredObject): boolean {
  if (query.namespace !== undefined && query.namespace !== object.metadata.namespace) return false;
  if (members.has(keyOf(object.metadata))) return false;
  try {
    return query.matches(object);
  } catch {
    return true;
  }
}
