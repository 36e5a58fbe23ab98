import { sleep } from "../runtime/core/clock.js";
import { CLIENT_NODE, Contestant, GO, OURS } from "./contestants.js";
import { Figures, percentile, rounds } from "./figures.js";
import { Item, Items, newItem, withCluster } from "./items.js";

const COUNT = 10_000;
const OWNERS = 1000;
const IDLE_EDITS = 500;
const CHURN_MINUTES = 10;

const chosen = (names: string[]): string[] => names.filter((name) => process.env.BENCH_ONLY?.includes(name) ?? true);

/** Syncs 10,000 objects and writes a status to each. Edits are timed during that backlog, and after it. */
export function statusSuite(): Promise<void> {
  return withCluster(async (cluster) => {
    await cluster.controlPlane.processes.kill("kube-controller-manager");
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
    await rounds(chosen([OURS, GO, CLIENT_NODE]), async (name) => {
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
  return withCluster(async (cluster) => {
    await cluster.controlPlane.processes.kill("kube-controller-manager");
    const figures = new Figures();
    await rounds(chosen([OURS, GO]), async (name) => {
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
