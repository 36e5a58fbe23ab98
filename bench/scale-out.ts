// A lone process without scaleOut against four replicas with it, on the same resources and children of a real server.
import { sleep } from "../runtime/core/clock.js";
import { Namespace } from "../runtime/resource/kinds.generated.js";
import type { Endpoint } from "../tooling/control-plane/endpoint.js";
import { untilNothingPending } from "../tooling/control-plane/wait.js";
import { Contestant, OURS } from "./contestants.js";
import { Figures, rounds } from "./figures.js";
import { forEachIndex, Item, newItem, withBareCluster } from "./items.js";

const COUNT = Number(process.env.BENCH_COUNT ?? 40_000);
const BUCKETS = 32;
/** So long that four replicas are far from using one core. */
const WAIT_MS = 500;
const WINDOW_MS = 20_000;
/** Five processes and the server share the machine, which must not cost a replica its Lease. */
const PATIENT = { KUBEWRIGHT_LEASE_DURATION_MS: "60000", KUBEWRIGHT_RENEW_DEADLINE_MS: "45000" };

interface Setup {
  readonly name: string;
  readonly replicas: number;
  readonly buckets: number;
}

const LONE: Setup = { name: "lone process", replicas: 1, buckets: 0 };
const FOUR: Setup = { name: "4 replicas", replicas: 4, buckets: BUCKETS };

const sum = (values: readonly number[]): number => values.reduce((a, b) => a + b, 0);

/** NaN for a process that does not answer yet. */
function metricOf(all: readonly Contestant[], name: string, labels?: RegExp): Promise<number[]> {
  return Promise.all(all.map((it) => it.metric(name, labels).catch(() => NaN)));
}

const runsOf = (all: readonly Contestant[]): Promise<number[]> =>
  metricOf(all, "controller_runtime_reconcile_total", /result="success"/);

function until(what: string, isSo: () => Promise<boolean>): Promise<void> {
  return untilNothingPending("Not so", async () => ((await isSo()) ? [] : [what]), {
    timeoutMs: 900_000,
    intervalMs: 500,
  });
}

/** Resolves once each has its share, and works on it. */
async function start(endpoint: Endpoint, { replicas, buckets }: Setup, waitMs: number): Promise<Contestant[]> {
  const env = { ...PATIENT, KUBEWRIGHT_SCALE_OUT_BUCKETS: `${buckets}`, BENCH_WAIT_MS: `${waitMs}` };
  const all: Contestant[] = [];
  while (all.length < replicas) {
    all.push(await Contestant.start(OURS, "scale-out", endpoint, { leaderElection: true, env }));
  }
  await until("the buckets are shared out", async () =>
    (await metricOf(all, "kubewright_buckets_held")).every((held) => held === buckets / replicas),
  );
  await until("each works", async () => (await runsOf(all)).every((runs) => runs > 0));
  return all;
}

function untilAllHaveRun(all: readonly Contestant[], count: number): Promise<void> {
  return until(
    "every resource has run",
    async () => sum(await runsOf(all)) >= count && sum(await metricOf(all, "workqueue_depth")) === 0,
  );
}

/** Memory and CPU are those of the replica that has the most. */
async function measure(endpoint: Endpoint, setup: Setup): Promise<Record<string, number>> {
  const all = await start(endpoint, setup, WAIT_MS);
  const mostCpu = (): number => Math.max(...all.map((it) => it.usage()["CPU s"]));
  const startCpu = mostCpu();
  const [before, startedMs] = [sum(await runsOf(all)), performance.now()];
  await sleep(WINDOW_MS);
  const rate = ((sum(await runsOf(all)) - before) * 1000) / (performance.now() - startedMs);
  for (const it of all) it.signal("SIGUSR2");
  await untilAllHaveRun(all, COUNT);
  for (const it of all) it.signal("SIGUSR2");
  await sleep(2000);
  const figures = {
    "runs a second": rate,
    "heap MB": Math.max(...(await metricOf(all, "nodejs_heap_size_used_bytes"))) / 2 ** 20,
    "peak RSS MB": Math.max(...all.map((it) => it.usage()["peak RSS MB"])),
    "CPU s until it works": startCpu,
    "CPU s until all have run": mostCpu(),
  };
  await Promise.all(all.map((it) => it.stop()));
  return figures;
}

export function scaleOutSuite(): Promise<void> {
  return withBareCluster(async ({ client, controlPlane }) => {
    const endpoint = { ...controlPlane.endpoint, namespace: "bench" };
    const { namespace } = endpoint;
    await client.create(Namespace, { metadata: { name: namespace } });
    await forEachIndex(COUNT, (index) => {
      const { metadata, spec } = newItem(`item-${index}`);
      const item = { metadata: { ...metadata, namespace }, spec };
      return client.create(Item, item);
    });
    console.error(`  ${COUNT} resources are there.`);
    const maker = await start(endpoint, { ...FOUR, replicas: 1 }, 0);
    await untilAllHaveRun(maker, COUNT);
    await Promise.all(maker.map((it) => it.stop()));
    const figures = new Figures();
    await rounds([LONE, FOUR], async (setup) => figures.add(setup.name, await measure(endpoint, setup)));
    figures.print(`${COUNT} resources with a child each`, FOUR.name);
  });
}
