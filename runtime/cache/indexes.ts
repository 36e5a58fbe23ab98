// Finds the candidates for a list at a cost that follows its result.
import { own } from "../core/json.js";
import type { Informer } from "../informer/informer.js";
import type { Index } from "../informer/store.js";
import { controllerOf, type StoredObject } from "../resource/metadata.js";
import type { Selection } from "./cluster.js";

export const BY_CONTROLLER: Index<StoredObject> = {
  name: "controller",
  valuesOf(object) {
    const owner = controllerOf(object);
    return owner ? [owner.uid] : [];
  },
};

const BY_NAMESPACE: Index<StoredObject> = { name: "namespace", valuesOf: ({ metadata }) => [metadata.namespace ?? ""] };

/** Each index costs every event a little, so an operator with a label for each owner must not get one for each. */
const MAX_LABELS_WITH_OWN_INDEX = 16;

function labelEntry(namespace: string | undefined, key: string, value: string): string {
  return `${namespace ?? ""} ${key}=${value}`;
}

/** An index of one label, or of all. */
function byLabel(onlyKey: string | undefined, isNamespaced: boolean): Index<StoredObject> {
  return {
    name: `${isNamespaced ? "namespace and label" : "label"} ${onlyKey ?? "*"}`,
    valuesOf: ({ metadata: { namespace, labels = {} } }) =>
      (onlyKey === undefined ? Object.keys(labels) : [onlyKey]).flatMap((key) => {
        const value = own(labels, key);
        return value === undefined ? [] : [labelEntry(isNamespaced ? namespace : undefined, key, value)];
      }),
  };
}

export class Candidates {
  readonly #informer: Informer<StoredObject>;
  /** The first labels that were selected by. While there are few, other labels cost nothing. */
  readonly #labelsWithOwnIndex = new Set<string>();

  constructor(informer: Informer<StoredObject>) {
    this.#informer = informer;
  }

  /** The fewest stored objects that hold all of the selection. */
  for({ namespace, requirements }: Selection): StoredObject[] {
    const informer = this.#informer;
    const choices = requirements
      .filter(({ operator }) => operator === "In")
      .map(({ key, values = [] }) => {
        const index = this.#allotIndex(key, namespace !== undefined);
        const sets = [...new Set(values)].map((value) => informer.lookUp(index, labelEntry(namespace, key, value)));
        return { sets, size: sets.reduce((sum, { size }) => sum + size, 0) };
      });
    const [smallest] = choices.sort((a, b) => a.size - b.size);
    if (smallest) return smallest.sets.flatMap((set) => [...set]);
    return namespace === undefined ? informer.store.list() : [...informer.lookUp(BY_NAMESPACE, namespace)];
  }

  #allotIndex(key: string, isNamespaced: boolean): Index<StoredObject> {
    if (this.#labelsWithOwnIndex.size < MAX_LABELS_WITH_OWN_INDEX) this.#labelsWithOwnIndex.add(key);
    return byLabel(this.#labelsWithOwnIndex.has(key) ? key : undefined, isNamespaced);
  }
}
