// The lists of one kind that are subscribed to, arranged so that an event meets only those that it could join.
import type { Selection } from "../../cache/cluster.js";
import { SetMap } from "../../core/collections.js";
import type { StoredObject } from "../../resource/metadata.js";

/** `label` is `key=value`. A list that requires no label's value goes without. */
function indexKey(namespace: string | undefined, label = ""): string {
  return `${namespace ?? "*"} ${label}`;
}

export class ListIndex<List extends { readonly query: Selection }> {
  readonly #byShelf = new SetMap<string, List>();
  readonly #shelvesOf = new Map<List, readonly string[]>();

  get size(): number {
    return this.#shelvesOf.size;
  }

  /** Of the labels that a list requires, it is filed under the least crowded. `app=db` may well be in every list. */
  add(list: List): void {
    const { namespace, requirements } = list.query;
    const crowd = (shelves: readonly string[]): number =>
      shelves.reduce((sum, it) => sum + (this.#byShelf.get(it)?.size ?? 0), 0);
    const [shelves = [indexKey(namespace)]] = requirements
      .filter(({ operator }) => operator === "In")
      .map(({ key, values = [] }) => values.map((value) => indexKey(namespace, `${key}=${value}`)))
      .sort((a, b) => crowd(a) - crowd(b));
    this.#shelvesOf.set(list, shelves);
    for (const it of shelves) this.#byShelf.add(it, list);
  }

  delete(list: List): void {
    for (const it of this.#shelvesOf.get(list) ?? []) this.#byShelf.delete(it, list);
    this.#shelvesOf.delete(list);
  }

  /** The lists that select the object, before their filters. */
  *selecting(object: StoredObject): Generator<List> {
    if (this.#shelvesOf.size === 0) return;
    const labels = ["", ...Object.entries(object.metadata.labels ?? {}).map(([key, value]) => `${key}=${value}`)];
    for (const namespace of new Set([undefined, object.metadata.namespace])) {
      for (const label of labels) {
        for (const list of this.#byShelf.get(indexKey(namespace, label)) ?? []) {
          if (list.query.selects(object)) yield list;
        }
      }
    }
  }
}
