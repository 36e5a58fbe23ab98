import { isObject, jsonEqual, own } from "../core/json.js";
import { itemCounterparts } from "./counterpart.js";
import { fieldOf, type JsonSchema } from "./schema.js";

/** Whether an update left a value as it was. To the server, reordering a map list is no change. */
export function isSameApartFromOrder(value: unknown, old: unknown, schema: JsonSchema | undefined): boolean {
  if (schema && isObject(value) && isObject(old)) {
    const keys = Object.keys(value);
    const isSame = (key: string): boolean => isSameApartFromOrder(value[key], own(old, key), fieldOf(schema, key));
    return keys.length === Object.keys(old).length && keys.every(isSame);
  }
  if (schema?.["x-kubernetes-list-type"] === "map" && Array.isArray(value) && Array.isArray(old)) {
    const counterpartOf = itemCounterparts({ old, isUnchanged: true }, schema);
    const isSame = (item: unknown): boolean => isSameApartFromOrder(item, counterpartOf(item).old, schema.items);
    return value.length === old.length && value.every(isSame);
  }
  return jsonEqual(value, old);
}
