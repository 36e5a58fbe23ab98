// CEL's values. The library's own cannot hold optionals, unordered lists or Kubernetes' types.
import { type CelUint, isCelUint } from "@bufbuild/cel";
import type { JsonObject } from "../../core/json.js";
import type { JsonSchema } from "../schema.js";
import type { Budget } from "./budget.js";
import { giveUp } from "./failures.js";

export interface List {
  readonly type: "list";
  readonly size: number;
  readonly at: (index: number) => Value;
  /** Set for a list in the resource, which the server compares and adds by its own rules. */
  readonly source?: { readonly json: readonly unknown[]; readonly schema: JsonSchema };
}

/** A map, or an object of the resource. */
export interface Mapping {
  readonly type: "map";
  readonly keys: () => readonly Value[];
  readonly find: (key: Value) => Value | undefined;
  readonly source?: { readonly json: JsonObject; readonly declares: (key: string) => boolean };
}

export interface Optional {
  readonly type: "optional";
  readonly value: Value | undefined;
}

export interface Duration {
  readonly type: "duration";
  readonly nanos: bigint;
}

export interface Timestamp {
  readonly type: "timestamp";
  /** Since 1970. */
  readonly nanos: bigint;
  /** The zone that it was written in, which `string()` keeps. */
  readonly offsetMinutes: number;
}

/** `digits` times ten to the `exponent`. */
export interface Quantity {
  readonly type: "quantity";
  readonly digits: bigint;
  readonly exponent: number;
  /** Whether the server holds it in 64 bits. No other quantity is an integer to it. */
  readonly isCompact: boolean;
  /** The server cannot have the result of `add` or `sub` on the right of `==`. */
  readonly isComputed: boolean;
}

export interface Ip {
  readonly type: "ip";
  readonly width: 32 | 128;
  readonly bits: bigint;
}

export interface Cidr {
  readonly type: "cidr";
  readonly ip: Ip;
  readonly prefixLength: number;
}

export interface Url {
  readonly type: "url";
  readonly text: string;
  readonly scheme: string;
  readonly host: string;
  readonly path: string;
  readonly query: string;
}

export interface Semver {
  readonly type: "semver";
  readonly release: readonly [bigint, bigint, bigint];
  readonly prerelease: readonly (bigint | string)[];
}

export interface Types {
  null: null;
  bool: boolean;
  int: bigint;
  uint: CelUint;
  double: number;
  string: string;
  bytes: Uint8Array;
  list: List;
  map: Mapping;
  optional: Optional;
  duration: Duration;
  timestamp: Timestamp;
  quantity: Quantity;
  ip: Ip;
  cidr: Cidr;
  url: Url;
  semver: Semver;
  format: { readonly type: "format"; readonly accepts: (text: string) => boolean };
  type: { readonly type: "type"; readonly of: TypeName };
  /** A preserved field with no type, which can only be compared. */
  unknown: { readonly type: "unknown"; readonly json: unknown };
}

export type TypeName = keyof Types;
export type Value = Types[TypeName];

export function typeOf(value: Value): TypeName {
  if (typeof value === "string") return "string";
  if (typeof value === "boolean") return "bool";
  if (typeof value === "bigint") return "int";
  if (typeof value === "number") return "double";
  if (value === null) return "null";
  if (value instanceof Uint8Array) return "bytes";
  return isCelUint(value) ? "uint" : value.type;
}

export function is<Name extends TypeName>(value: Value, name: Name): value is Types[Name] {
  return typeOf(value) === name;
}

export function fitsInt64(value: bigint): boolean {
  return BigInt.asIntN(64, value) === value;
}

/** The number in an int, a uint or a double. */
export function numberIn(value: Value): bigint | number | undefined {
  if (typeof value === "bigint" || typeof value === "number") return value;
  return isCelUint(value) ? value.value : undefined;
}

export function optionalOf(value: Value | undefined): Optional {
  return { type: "optional", value };
}

export function listOf(items: readonly Value[]): List {
  return { type: "list", size: items.length, at: (index) => items[index] as Value };
}

export function itemsOf(list: List, budget: Budget): Value[] {
  budget.spend(list.size);
  return Array.from({ length: list.size }, (_, index) => list.at(index));
}

/** The same for keys that CEL takes as equal, such as `1`, `1u` and `1.0`. */
export function keyOf(key: Value): string | boolean | bigint | number {
  if (typeof key === "string" || typeof key === "boolean") return key;
  const number = numberIn(key) ?? giveUp(`it has a map key of type ${typeOf(key)}`);
  return Number.isInteger(number) ? BigInt(number) : number;
}

export function mappingOf(entries: readonly (readonly [Value, Value])[]): Mapping {
  const byKey = new Map(entries.map((entry) => [keyOf(entry[0]), entry]));
  const keys = [...byKey.values()].map(([key]) => key);
  return { type: "map", keys: () => keys, find: (key) => byKey.get(keyOf(key))?.[1] };
}
