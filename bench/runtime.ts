import { sleep } from "../runtime/core/clock.js";
import { chosen, CLIENT_NODE, Contestant, GO, GO_SMALL_HEAP, OURS } from "./contestants.js";
import { Figures, percentile, rounds } from "./figures.js";
import { Item, Items, newItem, withBareCluster, withCluster } from "./items.js";

const COUNT = 10_000;
const OWNERS = 1000;
const IDLE_EDITS = 500;
const CHURN_MINUTES = 10;

/** Syncs 10,000 objects and writes a status to each. Edits are timed during that backlog, and after it. */
export function statusSuite(): Promise<void> {
  return withBareCluster(async (cluster) => {
    const items = await new Items(cluster).open(COUNT);
    const figures = new Figures();
    let revision = 1;
    const edit = (): Promise<number> => {
      revision++;
      const name = `item-${(revision * 7919) % COUNT}`;
      return items.timeToStatus(name, revision, () =>
        items.client.patch(Item, { name }, { type: "merge", body: { spec: { revision } } }),
      );
    };
    await rounds(chosen([OURS, GO, GO_SMALL_HEAP, CLIENT_NODE]), async (name) => {
      const contestant = await Contestant.start(name, "status", items.endpoint);
      // The client-node peer has no priority queue, so its edits would just wait out the backlog.
      const timed = name !== CLIENT_NODE;
      const [busy, idle]: [number[], number[]] = [[], []];
      await items.untilStamped(contestant.stamp, 1);
      while (timed && items.stamped(contestant.stamp) < COUNT * 0.95) busy.push(await edit());
      await items.untilStamped(contestant.stamp, COUNT);
      const usage = contestant.usage();
      while (timed && idle.length < IDLE_EDITS) idle.push(await sleep(5).then(edit));
      await contestant.stop();
      const latency = (when: string, times: number[]): Record<string, number> => ({
        [`${when} p50 ms`]: percentile(times, 0.5),
        [`${when} p99 ms`]: percentile(times, 0.99),
      });
      figures.add(name, { ...usage, ...(timed && { ...latency("backlog", busy), ...latency("idle", idle) }) });
    });
    await items.close();
    figures.print("10,000 objects: sync, then one status write each", OURS);
  });
}

export function childrenSuite(): Promise<void> {
  return withBareCluster(async (cluster) => {
    const figures = new Figures();
    await rounds(chosen([OURS, GO, GO_SMALL_HEAP]), async (name) => {
      const items = await new Items(cluster).open(OWNERS);
      const contestant = await Contestant.start(name, "children", items.endpoint);
      await items.untilStamped(contestant.stamp, OWNERS);
      await sleep(2000);
      figures.add(name, { ...contestant.usage(), requests: await contestant.metric("rest_client_requests_total") });
      await contestant.stop();
      await items.close();
    });
    figures.print("1,000 owners with two children each", OURS);
  });
}

/** Each contestant settles its own owners once. Every round then starts it again, with nothing to do. */
export function restartSuite(): Promise<void> {
  return withBareCluster(async (cluster) => {
    const stamp = "settled";
    const settled = [];
    for (const name of chosen([OURS, GO])) {
      const items = await new Items(cluster).open(OWNERS);
      const first = await Contestant.start(name, "children", items.endpoint, { stamp });
      await items.untilStamped(stamp, OWNERS);
      await first.stop();
      await items.close();
      settled.push({ name, endpoint: items.endpoint });
    }
    const figures = new Figures();
    await rounds(settled, async ({ name, endpoint }) => {
      const contestant = await Contestant.start(name, "children", endpoint, { stamp });
      await contestant.untilReconciled(OWNERS);
      await sleep(1000);
      figures.add(name, {
        ...contestant.usage(),
        writes: await contestant.metric("rest_client_requests_total", /method="(?!GET)/),
        requests: await contestant.metric("rest_client_requests_total"),
      });
      await contestant.stop();
    });
    figures.print("A restart with 1,000 settled owners", OURS);
  });
}

/** The least heap in each minute is what a collection left, so a leak shows as a rise in it. */
export function churnSuite(): Promise<void> {
  return withCluster(async (cluster) => {
    const items = await new Items(cluster).open(0);
    const contestant = await Contestant.start(OURS, "churn", items.endpoint);
    let [made, going] = [0, true];
    const churn = async (): Promise<void> => {
      while (going) {
        const name = `item-${made}`;
        made++;
        await items.timeToStatus(name, 1, () => items.client.create(Item, newItem(name)));
        await items.client.delete(Item, { name });
        await sleep(20);
      }
    };
    const churning = Promise.all([churn(), churn()]);
    await sleep(2000);
    const minutes = [];
    for (let minute = 1; minute <= CHURN_MINUTES; minute++) {
      const heaps = [];
      for (let sample = 0; sample < 240; sample++) {
        heaps.push(await sleep(250).then(() => contestant.metric("nodejs_heap_size_used_bytes")));
      }
      minutes.push({
        minute,
        "objects so far": made,
        "least heap MB": Number((Math.min(...heaps) / 2 ** 20).toFixed(1)),
      });
    }
    going = false;
    await churning;
    await contestant.stop();
    await items.close();
    console.log("\nCreating and deleting");
    console.table(minutes);
  });
}
