import type { Budget } from "../budget.js";
import { fail } from "../failures.js";
import { asOptional } from "../program.js";
import { is, itemsOf, type List, listOf, numberIn, optionalOf, type Value } from "../values.js";
import { type Overload, overload } from "./overload.js";
import { EARLIEST } from "./time.js";

/** A list or a map of the resource is never zero to the server, even if it is empty. */
function isZero(value: Value): boolean {
  if (is(value, "list")) return !value.source && value.size === 0;
  if (is(value, "map")) return !value.source && value.keys().length === 0;
  if (is(value, "bytes")) return value.length === 0;
  if (is(value, "duration")) return value.nanos === 0n;
  if (is(value, "timestamp")) return value.nanos === EARLIEST;
  return value === null || value === false || value === "" || Number(numberIn(value)) === 0;
}

function unwrap(list: List, budget: Budget): List {
  const values = itemsOf(list, budget).map((item) => asOptional(item).value);
  return listOf(values.filter((value) => value !== undefined));
}

export const OPTIONALS: readonly Overload[] = [
  overload("optional.none", [], () => optionalOf(undefined)),
  overload("optional.of", ["any"], optionalOf),
  overload("optional.ofNonZeroValue", ["any"], (value) => optionalOf(isZero(value) ? undefined : value)),
  overload("optional.unwrap", ["list"], unwrap),
  overload(".unwrapOpt", ["list"], unwrap),
  overload(".hasValue", ["optional"], ({ value }) => value !== undefined),
  overload(".value", ["optional"], ({ value }) => (value === undefined ? fail("optional.none() dereference") : value)),
  overload(".first", ["list"], (list) => optionalOf(list.size > 0 ? list.at(0) : undefined)),
  overload(".last", ["list"], (list) => optionalOf(list.size > 0 ? list.at(list.size - 1) : undefined)),
];
