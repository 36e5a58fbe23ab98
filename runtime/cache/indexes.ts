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

function labelEntry(namespace: string | undefined, value: string): string {
  return namespace === undefined ? value : `${namespace}/${value}`;
}

/** One index for each label that is selected by, so that other labels cost nothing. */
function byLabel(key: string, isNamespaced: boolean): Index<StoredObject> {
  return {
    name: `${isNamespaced ? "namespace and label" : "label"} ${key}`,
    valuesOf({ metadata }) {
      const value = own(metadata.labels, key);
      return value === undefined ? [] : [labelEntry(isNamespaced ? metadata.namespace : undefined, value)];
    },
  };
}

/** The fewest stored objects that hold all of the selection. */
export function candidatesFor(
  informer: Informer<StoredObject>,
  { namespace, requirements }: Selection,
): StoredObject[] {
  const choices = requirements
    .filter(({ operator }) => operator === "In")
    .map(({ key, values = [] }) => {
      const index = byLabel(key, namespace !== undefined);
      const sets = [...new Set(values)].map((value) => informer.lookUp(index, labelEntry(namespace, value)));
      return { sets, size: sets.reduce((sum, { size }) => sum + size, 0) };
    });
  const [smallest] = choices.sort((a, b) => a.size - b.size);
  if (smallest) return smallest.sets.flatMap((set) => [...set]);
  return namespace === undefined ? informer.store.list() : [...informer.lookUp(BY_NAMESPACE, namespace)];
}
