// Bundles of objects over 20 kinds that are found at run time. An Item's `revision` is the number of its objects.
import { sleep } from "../runtime/core/clock.js";
import type { Kind } from "../runtime/resource/kind.js";
import { CustomResourceDefinition } from "../runtime/resource/kinds.generated.js";
import type { TestCluster } from "../tooling/control-plane/cluster.js";
import { untilNothingPending } from "../tooling/control-plane/wait.js";
import type { Report, Setup } from "./bundles-operator.js";
import { Figures } from "./figures.js";
import { withForked } from "./forked.js";
import { forEachIndex, Item, Items, withBareCluster } from "./items.js";

const GROUP = "parts.bench.kubewright.dev";
const KINDS = Array.from({ length: 20 }, (_, index) => {
  return { apiVersion: `${GROUP}/v1`, kind: `Part${index}`, plural: `part${index}s`, scope: "Namespaced" } as Kind;
});
const REST_MS = 30_000;

function crdOf({ kind, plural }: Kind): CustomResourceDefinition {
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  const versions = [{ name: "v1", served: true, storage: true, schema }];
  return new CustomResourceDefinition({
    metadata: { name: `${plural}.${GROUP}` },
    spec: { group: GROUP, scope: "Namespaced", names: { kind, plural }, versions },
  });
}

interface Running {
  report(): Promise<Report>;
  until(what: string, isDone: (report: Report) => boolean): Promise<void>;
}

function withOperator(setup: Setup, measure: (operator: Running) => Promise<void>): Promise<void> {
  return withForked<Report>("bench/bundles-operator.ts", setup, (report) => {
    const until: Running["until"] = (what, isDone) =>
      untilNothingPending("Not done", async () => (isDone(await report()) ? [] : [what]), {
        timeoutMs: 900_000,
        intervalMs: 500,
      });
    return measure({ report, until });
  });
}

async function measure(cluster: TestCluster, figures: Figures, bundles: number, objects: number): Promise<void> {
  const items = await new Items(cluster).open(0);
  const { client, endpoint } = items;
  const add = (row: Record<string, number>): void => figures.add(`${bundles} of ${objects}`, row);
  const resize = (index: number, revision: number): Promise<unknown> =>
    client.apply(Item, { metadata: { name: `item-${index}` }, spec: { revision } } as object);
  await forEachIndex(bundles, (index) => resize(index, objects));
  const setup = { endpoint, kinds: KINDS };
  const isMain = bundles === 200;

  await withOperator(setup, async (operator) => {
    await items.untilStamped("Reconciled", bundles);
    await sleep(2000);
    const { cpuSeconds, writes } = await operator.report();
    add({ "CPU to apply, s": cpuSeconds, "writes to apply": writes });
    if (!isMain) return;
    // A record holds a new resource's state for a minute, and is then written once more.
    await sleep(65_000);
    const { requests } = await operator.report();
    await sleep(REST_MS);
    add({ "requests at rest": (await operator.report()).requests - requests });
  });

  await withOperator(setup, async (operator) => {
    await operator.until("some have not run", ({ resourcesRun }) => resourcesRun === bundles);
    await sleep(2000);
    const { cpuSeconds, requests, writes, watchesOfParts } = await operator.report();
    add({ "CPU at a restart, s": cpuSeconds, "requests at a restart": requests, "writes at a restart": writes });
    if (!isMain) return;
    await forEachIndex(bundles - 1, (index) => resize(index + 1, 0));
    await operator.until("pruning", (now) => now.writes - writes >= (bundles - 1) * (objects + 1));
    await sleep(2000);
    add({ "watches, with all users": watchesOfParts, "watches, with one": (await operator.report()).watchesOfParts });
    await resize(0, 0);
    await sleep(5000);
    add({ "watches, with none": (await operator.report()).watchesOfParts });
  });
  await items.close();
}

export function bundlesSuite(): Promise<void> {
  return withBareCluster(async (cluster) => {
    const figures = new Figures();
    for (const kind of KINDS) await cluster.client.create(CustomResourceDefinition, crdOf(kind));
    // The server holds back each create for a CRD's first seconds.
    await sleep(6000);
    await measure(cluster, figures, 20, 50);
    await measure(cluster, figures, 200, 50);
    await measure(cluster, figures, 20, 500);
    figures.print(`Bundles of objects over ${KINDS.length} kinds`);
  });
}
