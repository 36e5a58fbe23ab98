// `a.b`, `a[b]`, `has(a.b)` and their optional forms.
import { fail } from "./failures.js";
import { fromPlainJson } from "./from-json.js";
import { is, type List, type Mapping, numberIn, optionalOf, typeOf, type Value } from "./values.js";

function nameOf(key: Value): string {
  return typeof key === "object" && key !== null ? String(numberIn(key) ?? typeOf(key)) : String(key);
}

function find(container: Value, key: Value): Value | undefined {
  if (is(container, "map")) return container.find(key);
  if (!is(container, "list")) return undefined;
  const index = Number(numberIn(key));
  if (!Number.isInteger(index)) fail(`unsupported index: ${nameOf(key)}`);
  return index >= 0 && index < container.size ? container.at(index) : undefined;
}

/** Once a chain of selections is optional, the rest of it is. */
export function select(container: Value, key: Value, isOptional: boolean): Value {
  if (is(container, "optional")) {
    return container.value === undefined ? container : optionalOf(find(container.value, key));
  }
  const found = find(container, key);
  if (isOptional) return optionalOf(found);
  if (found !== undefined) return found;
  return fail(`${is(container, "list") ? "index out of bounds" : "no such key"}: ${nameOf(key)}`);
}

export function has(container: Value, name: string): boolean {
  const inner = is(container, "optional") ? container.value : container;
  return inner !== undefined && find(inner, name) !== undefined;
}

const withoutSchema = new WeakMap<List | Mapping, Value>();

/** When a chain starts at an optional, such as an optional `oldSelf`, the server forgets the schema of what is in it. */
export function startOfChain(start: Value): Value {
  const inner = is(start, "optional") ? (start.value ?? null) : null;
  if (!(is(inner, "list") || is(inner, "map")) || !inner.source) return start;
  if (!withoutSchema.has(inner)) withoutSchema.set(inner, fromPlainJson(inner.source.json));
  return optionalOf(withoutSchema.get(inner));
}
