import fc from "fast-check";
import { expect, test } from "vitest";
import { shareOf } from "../../runtime/operator/election/bucket-claims.js";
import { bucketOf, shardSelectorFor, slotOf, slotsIn } from "../../runtime/resource/buckets.js";

const fnv1a = (text) =>
  [...Buffer.from(text)].reduce(
    (hash, byte) => ((hash ^ BigInt(byte)) * 0x100000001b3n) % 2n ** 64n,
    0xcbf29ce484222325n,
  );

test("a slot is the first byte of the 64-bit FNV-1a", () => {
  expect([fnv1a("a"), fnv1a("foobar")]).toEqual([0xaf63dc4c8601ec8cn, 0x85944171f73967e8n]);
  for (const uid of fc.sample(fc.uuid(), { seed: 1, numRuns: 2000 })) {
    expect(slotOf(uid)).toBe(Number(fnv1a(uid) >> 56n));
  }
});

test("the selector has the documented form", () => {
  const range = (from, to) => `shardRange(object.metadata.uid, '${from}', '${to}')`;
  const selectorOf = (...buckets) => shardSelectorFor(slotsIn(new Set(buckets), 4));
  expect(selectorOf(0, 1)).toBe(range("0x0000000000000000", "0x8000000000000000"));
  expect(selectorOf(1, 3)).toBe(
    `${range("0x4000000000000000", "0x8000000000000000")} || ${range("0xc000000000000000", "0x10000000000000000")}`,
  );
  expect(selectorOf()).toBe(range("0x0000000000000000", "0x0000000000000001"));
});

test("a server that obeys the selector sends just the uids of the buckets", () => {
  const cases = fc.tuple(fc.integer({ min: 1, max: 256 }), fc.uniqueArray(fc.nat(255)), fc.uuid());
  for (const [count, some, uid] of fc.sample(cases, { seed: 1, numRuns: 1000 })) {
    const held = new Set(some.map((it) => it % count));
    const ranges = [...shardSelectorFor(slotsIn(held, count)).matchAll(/'(0x\w+)', '(0x\w+)'/g)];
    const isSent = ranges.some(([, from, to]) => BigInt(from) <= fnv1a(uid) && fnv1a(uid) < BigInt(to));
    expect(isSent).toBe(held.has(bucketOf(uid, count)));
  }
});

test("from any start, replicas that see the same Leases come to even shares in two rounds, or in five while none holds half a share", () => {
  const cases = fc.tuple(fc.integer({ min: 1, max: 9 }), fc.array(fc.nat(9), { minLength: 1, maxLength: 40 }));
  for (const [size, holders] of fc.sample(cases, { seed: 1, numRuns: 500 })) {
    const heldBy = (index) => [...holders.keys()].filter((bucket) => holders[bucket] === index);
    let replicas = Array.from({ length: size }, (_, index) => ({
      identity: `${index}`,
      held: heldBy(index),
      taking: [],
    }));
    const hasHalf = replicas.some(({ held }) => 2 * held.length >= Math.ceil(holders.length / size));
    for (let round = 0; round < (hasHalf ? 2 : 5); round++) {
      replicas = replicas.map((it, _, all) => {
        const { surplus, toTake } = shareOf(it.identity, all, holders.length);
        return { ...it, held: [...it.held.slice(surplus), ...toTake] };
      });
    }
    const sizes = replicas.map(({ held }) => held.length);
    expect(replicas.flatMap(({ held }) => held).sort((a, b) => a - b)).toEqual([...holders.keys()]);
    expect(Math.max(...sizes) - Math.min(...sizes)).toBeLessThanOrEqual(1);
  }
});
