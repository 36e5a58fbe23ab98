// Law 5. An object reads back as it was written. An edit through any version reads back there, and all versions then agree.
// An edit of one thing spares all else, or is refused.
import fc from "fast-check";
import { expect, test } from "vitest";
import { applyDefaults } from "../../runtime/schema/defaults.js";
import { convert } from "../../runtime/webhooks/conversion/convert.js";
import { HOLDERS, kindOf, overTheWire } from "./lens-kinds.js";
import { LENSES } from "./lenses.js";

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
    const refusal = await definition.checkWrite({ object, old: stored && read(version) });
    if (!refusal) stored = as(storage, object);
    return { written: object, refusal };
  }
  return { read, write };
}

const part = fc
  .tuple(fc.constantFrom(...Object.keys(LENSES)), fc.constantFrom(...Object.keys(HOLDERS)))
  .chain(([lens, holder]) =>
    fc.record({ lensName: fc.constant(lens), holderName: fc.constant(holder), value: LENSES[lens].value }),
  );
const move = fc.record({
  through: fc.constantFrom("v1", "v3", "v2"),
  part: fc.nat(3),
  edit: fc.nat(9),
  pick: fc.nat(9),
});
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
    const withoutLegacy = (version) =>
      JSON.stringify(read(version).spec, (field, it) => (field === "legacy" ? undefined : it));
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
