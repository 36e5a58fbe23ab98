// What a round trip would lose of an object.
//
// Each lost leaf is a loss of its own, and later an annotation of its own. Server-side apply removes a field by comparing
// sets of keys at each manager's version, so this is what lets it remove a field that one of those versions lacks.
import { isObject, type JsonObject, jsonEqual, own } from "../../core/json.js";
import { fieldOf, type JsonSchema } from "../../schema/schema.js";
import { nameOf, uniquelyBy } from "./match-items.js";

/** The item of a map list that has these keys. */
export interface ItemStep {
  readonly keys: JsonObject;
  readonly index: number;
  /** The item's unique name, which finds it if a client has edited its keys. */
  readonly name?: string | undefined;
}

export type Step = string | ItemStep;

/** A stored format. One with neither `was` nor `became` stands for a list or a map whose parts have losses of their own. */
export interface Loss {
  readonly path: readonly Step[];
  /** How many steps lead to what the other version does hold. */
  readonly within: number;
  /** Absent if the original had nothing there. */
  readonly was?: unknown;
  /** What the round trip gave in its place. If a later one gives something else, a client has edited it. */
  readonly became?: unknown;
  /** The identities of a map list's items, if the round trip hides or moves any. */
  readonly order?: readonly string[] | undefined;
  /** The object whose status this is. */
  readonly uid?: string | undefined;
}

/** The key of an annotation, and the punctuation around it. */
const BYTES_PER_ANNOTATION = 48;

export function holdsValue({ was, became }: Loss): boolean {
  return was !== undefined || became !== undefined;
}

/** Equal for two items of a map list exactly if they have the same keys. */
export function identityIn(item: unknown, names: readonly string[]): string {
  return JSON.stringify(names.map((name) => (isObject(item) ? (own(item, name) ?? null) : null)));
}

interface Part {
  readonly step: Step;
  readonly value: unknown;
  readonly schema: JsonSchema;
}

type Parts = Map<string, Part>;

/** The parts by their identities. Undefined for a value whose parts have none. */
function partsOf(value: unknown, schema: JsonSchema): Parts | undefined {
  if (isObject(value)) {
    return new Map(
      Object.keys(value).map((step) => [step, { step, value: value[step], schema: fieldOf(schema, step) ?? {} }]),
    );
  }
  const names = schema["x-kubernetes-list-map-keys"];
  if (!names || !Array.isArray(value) || !value.every(isObject)) return undefined;
  const named = names.includes("name") ? undefined : uniquelyBy(value, nameOf);
  const parts = new Map(
    value.map((item, index) => {
      const keys = Object.fromEntries(names.map((name) => [name, own(item, name) ?? null]));
      const name = named?.has(nameOf(item) ?? "") ? nameOf(item) : undefined;
      return [identityIn(item, names), { step: { keys, index, name }, value: item, schema: schema.items ?? {} }];
    }),
  );
  return parts.size === value.length ? parts : undefined;
}

/** Undefined if the two can only be compared whole, as when the round trip changes the keys of a list's items. */
function pairedParts(was: unknown, became: unknown, schema: JsonSchema): [before: Parts, after: Parts] | undefined {
  const before = partsOf(was, schema);
  if (became === undefined) return before?.size ? [before, new Map()] : undefined;
  const after = before && partsOf(became, schema);
  if (!before || !after || Array.isArray(was) !== Array.isArray(became)) return undefined;
  return Array.isArray(was) && [...after.keys()].some((identity) => !before.has(identity))
    ? undefined
    : [before, after];
}

/** Whether the schema leaves the number of parts open. */
function isCollection({ properties, "x-kubernetes-preserve-unknown-fields": preserves }: JsonSchema): boolean {
  return !properties || preserves === true;
}

function bytesOf(losses: readonly Loss[]): number {
  return JSON.stringify(losses).length + losses.length * BYTES_PER_ANNOTATION;
}

interface Place {
  readonly schema: JsonSchema;
  readonly path: readonly Step[];
  /** Set inside a part that the round trip loses whole. */
  readonly within: number | undefined;
  /** A list or a map whose losses take more bytes than this is saved whole, if that is shorter. */
  readonly maxBytes: number;
}

function compare(was: unknown, became: unknown, place: Place): Loss[] {
  if (jsonEqual(was, became)) return [];
  const { schema, path } = place;
  const within = place.within ?? path.length - 1;
  const whole = [{ path, within, was, became }];
  const paired = pairedParts(was, became, schema);
  if (!paired) return whole;

  const [before, after] = paired;
  const mayBeWhole = place.maxBytes < Infinity && path.length > 0 && isCollection(schema);
  const inner = {
    within: became === undefined ? within : undefined,
    maxBytes: mayBeWhole ? Infinity : place.maxBytes,
  };
  const losses = [...new Map([...after, ...before])].flatMap(([identity, { step, schema }]) =>
    compare(before.get(identity)?.value, after.get(identity)?.value, { ...inner, schema, path: [...path, step] }),
  );
  const isRearranged = Array.isArray(became) && !jsonEqual([...before.keys()], [...after.keys()]);
  // Both forms have an annotation at this path, or an apply that crosses the limit would drop the whole.
  if (mayBeWhole || isRearranged) {
    losses.unshift({ path, within, order: isRearranged ? [...before.keys()] : undefined });
  }
  return mayBeWhole && bytesOf(losses) > Math.max(place.maxBytes, bytesOf(whole)) ? whole : losses;
}

/** The paths start at the two values. */
export function lossesOf(original: unknown, returned: unknown, schema: JsonSchema, maxBytes = Infinity): Loss[] {
  return compare(original, returned, { schema, path: [], within: undefined, maxBytes });
}
