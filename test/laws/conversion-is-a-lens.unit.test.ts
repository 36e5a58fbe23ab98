// Law 5. An object reads back as it was written. An edit through any version reads back there, and all versions then agree.
// An edit of one thing spares all else, or is refused.
import fc from "fast-check";
import { defineConversion, spoke } from "kubewright/webhooks";
import { expect, test } from "vitest";
import { compareText, isObject } from "../../runtime/core/json.js";
import { applyDefaults } from "../../runtime/schema/defaults.js";
import { checkWrite } from "../../runtime/webhooks/conversion/check-write.js";
import { convert } from "../../runtime/webhooks/conversion/convert.js";
import { LENSES } from "./lenses.js";

/** As the server sends it. */
const overTheWire = (value) =>
  JSON.parse(JSON.stringify(value), (_, it) =>
    isObject(it) ? Object.fromEntries(Object.entries(it).sort(([a], [b]) => compareText(a, b))) : it,
  );

/** Where a lens's fields lie: in an object of their own, or in an item of a list or a map that both versions have. */
const HOLDERS = {
  object: { schema: (inner) => inner, wrap: (it) => it, map: (it, each) => it && each(it), open: (it) => it },
  ...Object.fromEntries(
    [{}, { "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"] }].map((keys, index) => [
      index ? "keyed list" : "list",
      {
        schema: (inner) => ({
          type: "array",
          ...keys,
          items: { type: "object", properties: { name: { type: "string" }, inner } },
        }),
        wrap: (inner) => [{ name: "x", inner }],
        map: (list, each) => list?.map(({ name, inner }) => ({ name, inner: inner && each(inner) })),
        open: (list) => list[0].inner,
      },
    ]),
  ),
  map: {
    schema: (inner) => ({ type: "object", additionalProperties: inner }),
    wrap: (it) => ({ x: it }),
    map: (map, each) => map && Object.fromEntries(Object.entries(map).map(([key, it]) => [key, each(it)])),
    open: (map) => map.x,
  },
};

/** v2 is the hub. v1 and v3 are both the old version, so a write through one is read through a second hop in the other. */
function kindOf(parts, storage) {
  const specOf = (each) => Object.fromEntries(parts.map((part, index) => [`part${index}`, each(part, `part${index}`)]));
  const classOf = (version, side) => {
    const properties = specOf(({ lens, holder }) => holder.schema({ type: "object", properties: lens[side] }));
    const schema = { type: "object", properties: { spec: { type: "object", properties } } };
    const names = { apiVersion: `example.com/${version}`, kind: "App", plural: "apps", scope: "Namespaced" };
    return { ...names, schema, "~schema": JSON.stringify({ ...schema, "~storage": version === storage }) };
  };
  const converter = (way) => (body) => ({
    spec: specOf(({ lens, holder }, key) => holder.map(body.spec?.[key], (it) => lens[way](it) ?? {})),
  });
  const kinds = { v1: classOf("v1", "old"), v2: classOf("v2", "hub"), v3: classOf("v3", "old") };
  const spokes = [kinds.v1, kinds.v3].map((it) =>
    spoke(it, kinds.v2, { toHub: converter("up"), fromHub: converter("down") }),
  );
  return { kinds, specOf, definition: defineConversion(kinds.v2, { spokes }).definition };
}

/** What an API server does with one object of the kind. */
function serverFor({ kinds, definition }, storage) {
  let stored;
  const defaulted = (object, version) => {
    const copy = overTheWire(object);
    applyDefaults(copy, kinds[version].schema);
    return overTheWire(copy);
  };
  const as = (version, object) => overTheWire(convert(definition, object, kinds[version].apiVersion).object);
  const read = (version) => as(version, defaulted(stored, storage));
  async function write(version, given) {
    const object = defaulted({ ...given, apiVersion: kinds[version].apiVersion }, version);
    const refusal = await checkWrite(definition, { object, old: stored && read(version) });
    if (!refusal) stored = as(storage, object);
    return { written: object, refusal };
  }
  return { read, write };
}

const part = fc.tuple(fc.constantFrom(...Object.keys(LENSES)), fc.constantFrom(...Object.keys(HOLDERS))).chain(([lens, holder]) =>
  fc.record({ lensName: fc.constant(lens), holderName: fc.constant(holder), value: LENSES[lens].value }),
);
const move = fc.record({ through: fc.constantFrom("v1", "v3", "v2"), part: fc.nat(3), edit: fc.nat(9), pick: fc.nat(9) });
const scenario = fc.record({
  drawn: fc.array(part, { minLength: 1, maxLength: 4 }),
  storage: fc.constantFrom("v1", "v2", "v3"),
  moves: fc.array(move, { maxLength: 5 }),
});

async function play({ drawn, storage, moves }, tally) {
  const parts = drawn.map((it) => ({ ...it, lens: LENSES[it.lensName], holder: HOLDERS[it.holderName] }));
  const kind = kindOf(parts, storage);
  const { read, write } = serverFor(kind, storage);
  const spec = kind.specOf(({ holder, value }) => holder.wrap(value));
  const created = await write("v2", { kind: "App", metadata: { name: "a", uid: "1" }, spec });
  expect(created.refusal).toBeUndefined();
  expect(read("v2").spec).toEqual(created.written.spec);

  // Writes at an old storage version leave its annotations as they are, so several edits then count as one.
  const edited = new Set();
  for (const [serial, { through, part, edit, pick }] of moves.entries()) {
    const [object, expected] = [read(through), read("v2").spec];
    if (through === "v2") {
      const others = ["v1", "v3"].map((it) => read(it).spec);
      expect((await write("v2", object)).refusal).toBeUndefined();
      expect(["v2", "v1", "v3"].map((it) => read(it).spec)).toEqual([expected, ...others]);
      edited.clear();
      continue;
    }
    const key = `part${part % parts.length}`;
    const { lens, holder } = parts[part % parts.length];
    const name = Object.keys(lens.edits)[edit % Object.keys(lens.edits).length];
    lens.edits[name](holder.open(object.spec[key]), holder.open(expected[key]), pick, serial);
    const { written, refusal } = await write(through, object);
    tally[refusal ? "refused" : "honoured"]++;
    if (refusal) {
      expect(refusal).toContain("Write it through v");
      const isStale = through === storage && edited.has(key) && lens.mayRefuseWhenStale;
      expect(isStale || lens.mayRefuse?.includes(name), refusal).toBe(true);
      continue;
    }
    edited.add(key);
    expect(read(through).spec).toEqual(written.spec);
    const actual = read("v2").spec;
    expect({ ...actual, [key]: undefined }).toEqual({ ...expected, [key]: undefined });
    const meaningIn = (it) => (lens.meaning ?? overTheWire)(holder.open(it[key]));
    expect(meaningIn(actual)).toEqual(meaningIn(expected));
    const withoutLegacy = (version) => JSON.stringify(read(version).spec, (field, it) => (field === "legacy" ? undefined : it));
    expect(withoutLegacy("v1")).toBe(withoutLegacy("v3"));
  }
}

test("conversion is a lens", { timeout: 3_600_000 }, async () => {
  const tally = { honoured: 0, refused: 0 };
  const { KUBEWRIGHT_LAW_SEED: seed = 1, KUBEWRIGHT_LAW_CASES: cases = 1000 } = process.env;
  await fc.assert(
    fc.asyncProperty(scenario, (it) => play(it, tally)),
    { seed: Number(seed), numRuns: Number(cases) },
  );
  expect(tally.refused).toBeGreaterThan(0);
  expect(tally.honoured).toBeGreaterThan(tally.refused * 10);
});
