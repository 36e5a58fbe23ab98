// Fields that an update cannot change, and how a mutator's change to one is undone.
import { isObject, type JsonObject, jsonEqual, own, setKey, valueAt } from "../../../core/json.js";

/** A key, every value of a map, or every item of a list with these map keys. */
export type Step = string | { readonly each: "value" } | { readonly each: "item"; readonly keys: readonly string[] };

export interface ImmutableField {
  readonly path: readonly Step[];
  /** What is refused: any `change`, a change of a `value` that is there, or a change of its `presence`. */
  readonly fixes: "change" | "value" | "presence";
}

/** One place in the stored object, in the one that was sent, and in the mutator's result. */
export interface Sides<T = unknown> {
  readonly old: T;
  readonly sent: T;
  readonly mutated: T;
}

function breaks(fixes: ImmutableField["fixes"], old: unknown, value: unknown): boolean {
  if (fixes === "presence") return (old === undefined) !== (value === undefined);
  return !(fixes === "value" && (old === undefined || value === undefined)) && !jsonEqual(old, value);
}

function byKeys(list: unknown, keys: readonly string[]): (item: unknown) => unknown {
  const idOf = (item: unknown): string => JSON.stringify(keys.map((key) => valueAt(item, [key])));
  const items = new Map((Array.isArray(list) ? list : []).map((item: unknown) => [idOf(item), item]));
  return (item) => items.get(idOf(item));
}

/** `mutated`, with the field as it was sent wherever only the mutator has made the update invalid. */
export function restored({ old, sent, mutated }: Sides, { path: [step, ...path], fixes }: ImmutableField): unknown {
  if (step === undefined) return breaks(fixes, old, mutated) && !breaks(fixes, old, sent) ? sent : mutated;
  // A rule about the old value holds only where there is an old parent.
  if (old === undefined && fixes !== "change") return mutated;
  if (typeof step !== "string" && step.each === "item") {
    if (!Array.isArray(mutated)) return mutated;
    const [inOld, inSent] = [byKeys(old, step.keys), byKeys(sent, step.keys)];
    return mutated.map((it: unknown) => restored({ old: inOld(it), sent: inSent(it), mutated: it }, { path, fixes }));
  }
  if (!isObject(mutated)) return mutated;
  const copy: JsonObject = { ...mutated };
  for (const key of typeof step === "string" ? [step] : Object.keys(mutated)) {
    const inner = { old: valueAt(old, [key]), sent: valueAt(sent, [key]), mutated: own(mutated, key) };
    setKey(copy, key, restored(inner, { path, fixes }));
  }
  return copy;
}
