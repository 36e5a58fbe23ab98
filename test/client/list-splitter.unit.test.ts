import fc from "fast-check";
import { expect, test } from "vitest";
import { ListSplitter, parseListPart } from "../../runtime/client/transport/list-splitter.js";

function split(text, chunkBytes) {
  const items = [];
  const splitter = new ListSplitter((its) => items.push(parseListPart(its)));
  const bytes = Buffer.from(text);
  for (let at = 0; at < bytes.length; at += chunkBytes) splitter.push(bytes.subarray(at, at + chunkBytes));
  return { items, end: () => splitter.end() };
}

const awkward = fc.string({ unit: fc.constantFrom(...'"\\{}[],:é😀 \n') });
const item = fc.dictionary(awkward, fc.oneof(awkward, fc.jsonValue({ maxDepth: 3 })));

test("any list, cut anywhere, gives the items and the metadata that JSON.parse gives", () => {
  const lists = fc.property(
    fc.array(item),
    awkward,
    fc.integer({ min: 1, max: 50 }),
    fc.boolean(),
    (items, token, size, itemsFirst) => {
      const metadata = { continue: token, nested: [{ list: [] }] };
      const text = itemsFirst ? JSON.stringify({ items, metadata }) : JSON.stringify({ metadata, items }, null, 1);
      const got = split(text, size);
      expect(got.items).toEqual(JSON.parse(text).items);
      expect(got.end().metadata).toEqual(metadata);
    },
  );
  fc.assert(lists, { seed: 1, numRuns: 300 });
});

test("an item is handed over as soon as it is whole, and a list that is cut short is an error", () => {
  const { items, end } = split('{"items":[{"a":1},{"password":"hunter', 4);
  expect(items).toEqual([{ a: 1 }]);
  expect(end).toThrow(/^the API server's list is not JSON$/);
});
