// What the caches cost. Each suite seeds its cluster once, and a new stamp gives every run the same work again.
import { sleep } from "../runtime/core/clock.js";
import { ConfigMap } from "../runtime/resource/kinds.generated.js";
import { chosen, Contestant, GO, GO_LABELLED, GO_METADATA, GO_SMALL_HEAP, OURS } from "./contestants.js";
import { Figures, rounds } from "./figures.js";
import { forEachIndex, Items, withBareCluster } from "./items.js";

const CROWDED_OWNERS = 100;
const LARGE_OBJECTS = 400;

export function crowdedSuite(): Promise<void> {
  return withBareCluster(async (cluster) => {
    const crowded = await new Items(cluster).open(CROWDED_OWNERS);
    const empty = await new Items(cluster).open(CROWDED_OWNERS);
    for (const items of [crowded, empty]) await items.addInputs(CROWDED_OWNERS);
    await crowded.addUnrelated(10_000, 20_000);
    const entries = [
      ...chosen([OURS, GO, GO_SMALL_HEAP, GO_METADATA, GO_LABELLED]).map((name) => ({
        name,
        title: name,
        items: crowded,
      })),
      { name: OURS, title: `${OURS}, no crowd`, items: empty },
    ];
    const figures = new Figures();
    await rounds(entries, async ({ name, title, items }) => {
      const contestant = await Contestant.start(name, "crowded", items.endpoint);
      await items.untilStamped(contestant.stamp, CROWDED_OWNERS);
      await sleep(1000);
      figures.add(title, contestant.usage());
      await contestant.stop();
      await forEachIndex(CROWDED_OWNERS, (index) => items.client.delete(ConfigMap, { name: `item-${index}-copy` }));
    });
    for (const items of [crowded, empty]) await items.close();
    figures.print("100 owners that read one ConfigMap and own another, among 10,000 of 20 KB", OURS);
  });
}

export function listsSuite(): Promise<void> {
  return withBareCluster(async (cluster) => {
    const sizes = [];
    for (const count of [5000, 500]) {
      const items = await new Items(cluster).open(count);
      await items.addInputs(count);
      sizes.push({ count, items });
    }
    const entries = sizes.flatMap((size) => chosen([OURS, GO]).map((name) => ({ name, ...size })));
    const figures = new Figures();
    await rounds(entries, async ({ name, count, items }) => {
      const contestant = await Contestant.start(name, "lists", items.endpoint);
      await items.untilStamped(contestant.stamp, count);
      figures.add(`${name}, ${count}`, contestant.usage());
      await contestant.stop();
    });
    for (const { items } of sizes) await items.close();
    figures.print("Owners that each list ConfigMaps by a label", `${OURS}, 5000`);
  });
}

/** Only the first two ways keep no body, so only their peak shows the cost of the list itself. */
export function pagesSuite(): Promise<void> {
  return withBareCluster(async (cluster) => {
    const items = await new Items(cluster).open(1);
    await items.addUnrelated(LARGE_OBJECTS, 2 ** 20 - 16);
    const figures = new Figures();
    await rounds(["declared", "dropping informer", "ctx.list", "client.list", "own kind"], async (way) => {
      const [work, runs] = way === "own kind" ? (["pages-own-kind", LARGE_OBJECTS] as const) : (["pages", 1] as const);
      const env = { BENCH_WAY: way, BENCH_EXPECTED: `${LARGE_OBJECTS}` };
      const contestant = await Contestant.start(OURS, work, items.endpoint, { env });
      await contestant.untilReconciled(runs);
      const errors = await contestant.metric("controller_runtime_reconcile_errors_total");
      figures.add(way, { ...contestant.usage(), errors });
      await contestant.stop();
    });
    await items.close();
    figures.print("Listing 400 ConfigMaps of 1 MiB");
  });
}
