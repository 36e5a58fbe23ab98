import { mergeBody } from "../runtime/controller/children/repair/predict-apply.js";
import { appliedFields, nodeFinder } from "../runtime/controller/children/field-sets.js";
import type { StoredObject } from "../runtime/resource/metadata.js";
import { Figures, rounds } from "./figures.js";

function elapsedMs(work: () => unknown): number {
  const startedMs = performance.now();
  work();
  return performance.now() - startedMs;
}

/** How the cost of reading a child's `managedFields` grows with the length of a keyed list. */
export async function keyedListsSuite(): Promise<void> {
  const figures = new Figures();
  await rounds([3000, 30_000], (length) => {
    const hosts = Array.from({ length }, (_, index) => ({ name: `host-${index}` }));
    const nodes = Object.fromEntries(hosts.map((host) => [`k:${JSON.stringify(host)}`, { ".": {}, "f:name": {} }]));
    const managedFields = [{ manager: "us", operation: "Apply", fieldsV1: { "f:spec": { "f:hosts": nodes } } }];
    const live = { metadata: { managedFields }, spec: { hosts } } as unknown as StoredObject;
    const list = appliedFields("us", live.metadata)?.["f:spec"]?.["f:hosts"];
    figures.add(`${length} items`, {
      "finding every item, ms": elapsedMs(() => hosts.map(nodeFinder(list))),
      "merging, ms": elapsedMs(() => mergeBody(live, { metadata: {}, spec: { hosts: hosts.toReversed() } }, "us")),
    });
  });
  figures.print("Ten times the items", "30000 items");
}
