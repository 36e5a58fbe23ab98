// Tells an update's old faults from its new ones, in time that is linear in their number.
import { jsonEqual } from "../../core/json.js";
import type { FieldProblem } from "./context.js";
import { type KeyLengths, valueAtPath } from "./field-path.js";

/** The problems whose field has the same value in both objects. */
export function atUnchangedFields(problems: readonly FieldProblem[], object: unknown, old: unknown): FieldProblem[] {
  const lengths: KeyLengths = new Map();
  // Many paths can lead to one list, which is then compared once.
  const verdicts = new Map<unknown, { readonly before: unknown; readonly isEqual: boolean }>();
  return problems.filter(({ field }) => {
    const [now, before] = [valueAtPath(object, field, lengths), valueAtPath(old, field, lengths)];
    const known = verdicts.get(now);
    if (known && known.before === before) return known.isEqual;
    const isEqual = jsonEqual(now, before);
    verdicts.set(now, { before, isEqual });
    return isEqual;
  });
}

/** Those of `problems` that `others` has too, with the same field and message. */
export function alsoAmong(problems: readonly FieldProblem[], others: readonly FieldProblem[]): Set<FieldProblem> {
  const idOf = ({ field, message }: FieldProblem): string => JSON.stringify([field, message]);
  const ids = new Set(others.map(idOf));
  return new Set(problems.filter((it) => ids.has(idOf(it))));
}
