// Seeded damage to a resource: the slips that people make, and values at the edges of its schema.
import { fieldOf } from "../../runtime/schema/schema.js";

/** A generator of the same choices for the same seed. */
export function chooser(seed) {
  let state = seed;
  const below = (count) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * count);
  };
  return { below, among: (choices) => structuredClone(choices[below(choices.length)]) };
}

const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
const WORDS = [
  "",
  "x",
  "a-b",
  "A_B",
  "a.b/c",
  "*",
  "/",
  "1",
  "10s",
  "1Gi",
  "10.0.0.1",
  "https://example.com",
  "é😀",
  " ",
];
const ANY = [null, true, 0, -1, 13, 1.5, 2 ** 31, 1e20, "text", "7", [], [null], ["x"], [{}], {}, { extra: 1 }];

function placesIn(holder, schema) {
  return Object.entries(holder).flatMap(([name, value]) => {
    const key = Array.isArray(holder) ? Number(name) : name;
    const inner = (Array.isArray(holder) ? schema.items : fieldOf(schema, name)) ?? {};
    const below = typeof value === "object" && value !== null ? placesIn(value, inner) : [];
    return [{ holder, key, value, schema: inner }, ...below];
  });
}

/** A value of the right type, near a limit if there is one. */
function plausible(schema, choose, depth = 0) {
  if (schema.enum && choose.below(4) > 0) return choose.among(schema.enum);
  const around = (...limits) => limits.filter((it) => it !== undefined).flatMap((it) => [it - 1, it, it + 1]);
  if (schema.type === "boolean") return choose.among([true, false]);
  if (schema.type === "integer") return choose.among([0, 1, 2, 80, ...around(schema.minimum, schema.maximum)]);
  if (schema.type === "number") return choose.among([0, 1, 0.7, 0.25, ...around(schema.minimum, schema.maximum)]);
  if (schema.type === "array") {
    return Array.from({ length: choose.below(3) }, () => plausible(schema.items, choose, depth + 1));
  }
  if (schema.type === "object") {
    const names = Object.keys(schema.properties ?? (schema.additionalProperties ? { one: 1, two: 2 } : {}));
    const kept = names.filter(
      (name) => schema.required?.includes(name) || (depth < 2 && choose.below(names.length) === 0),
    );
    return Object.fromEntries(kept.map((name) => [name, plausible(fieldOf(schema, name) ?? {}, choose, depth + 1)]));
  }
  const lengths = around(schema.minLength, schema.maxLength).filter((it) => it >= 0 && it < 5000);
  return choose.among([...WORDS, ...lengths.flatMap((it) => ["a".repeat(it), "😀".repeat(it)])]);
}

function remove({ holder, key }) {
  if (Array.isArray(holder)) holder.splice(key, 1);
  else delete holder[key];
}

function addField({ value, schema }, choose) {
  const name = choose.among(Object.keys(schema.properties ?? { one: 1 }));
  if (isObject(value) && name) value[name] = plausible(fieldOf(schema, name) ?? {}, choose);
}

const replace = (make) => (place, choose) => Object.assign(place.holder, { [place.key]: make(place, choose) });

const DAMAGES = [
  remove,
  addField,
  addField,
  addField,
  replace(() => null),
  replace((_, choose) => choose.among(ANY)),
  replace(({ schema }, choose) => plausible(schema, choose)),
  replace(({ schema }, choose) => plausible(schema, choose)),
  replace(({ value }, choose) => (typeof value === "string" ? value + choose.among(WORDS) : value)),
  ({ value }, choose) => Array.isArray(value) && value.length > 0 && value.push(choose.among(value)),
  ({ holder, key, value }) => !Array.isArray(holder) && Object.assign(holder, { [`${key}s`]: value }),
];

/** A copy that differs in one to three places. Its apiVersion and kind stay. */
export function damaged(object, schema, choose) {
  const { apiVersion, kind, ...rest } = structuredClone(object);
  for (let left = choose.among([1, 1, 2, 3]); left > 0 && Object.keys(rest).length > 0;) {
    const before = JSON.stringify(rest);
    const places = placesIn(rest, schema);
    DAMAGES[choose.below(DAMAGES.length)](places[choose.below(places.length)], choose);
    if (JSON.stringify(rest) !== before) left--;
  }
  return { apiVersion, kind, ...rest };
}
