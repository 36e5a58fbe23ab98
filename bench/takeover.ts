// A proof, and no measurement: kubewright takes over from the Go peer and hands back, while resources keep changing.
// The server's audit log tells who wrote.
import assert from "node:assert/strict";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { sleep } from "../runtime/core/clock.js";
import { Deployment, Pod } from "../runtime/resource/kinds.generated.js";
import { startTestCluster } from "../tooling/control-plane/cluster.js";
import { untilNothingPending } from "../tooling/control-plane/wait.js";
import { Contestant, GO, OURS } from "./contestants.js";
import { SCRATCH } from "./figures.js";
import { Item, Items } from "./items.js";

const COUNT = 10;
/** Only the Go peer gives this one's pods a sidecar. */
const WITH_SIDECAR = "item-0";
/** Longer than a Lease lasts, so that a standby which disregards the holder would show. */
const SIDE_BY_SIDE_MS = 20_000;
const [POLICY, LOG] = [`${SCRATCH}/audit-policy.json`, `${SCRATCH}/audit.log`];
const AUDITED = {
  level: "Metadata",
  verbs: ["create", "update", "patch", "delete"],
  resources: [
    { group: "apps", resources: ["deployments"] },
    { group: "bench.kubewright.dev", resources: ["items/status"] },
  ],
  omitStages: ["RequestReceived"],
};

/** Each unbroken series of writes by one operator. */
function turns(): { writer: string; writes: number }[] {
  const found: { writer: string; writes: number }[] = [];
  for (const line of readFileSync(LOG, "utf8").trim().split("\n")) {
    const { userAgent = "" } = JSON.parse(line) as { userAgent?: string };
    if (userAgent.startsWith("kube-controller-manager")) continue;
    const writer = userAgent.startsWith("go-peer") ? GO : OURS;
    const last = found.at(-1);
    if (last?.writer === writer) last.writes++;
    else found.push({ writer, writes: 1 });
  }
  return found;
}

async function takeOverAndHandBack(items: Items): Promise<void> {
  const { client, endpoint } = items;
  const { namespace } = endpoint;
  const start = (name: string): Promise<Contestant> =>
    Contestant.start(name, "takeover", endpoint, { leaderElection: true, env: { BENCH_SIDECAR: WITH_SIDECAR } });
  let revision = 1;
  const keepEditing = async (): Promise<void> => {
    for (const endMs = performance.now() + SIDE_BY_SIDE_MS; performance.now() < endMs; await sleep(100)) {
      const body = { spec: { revision: ++revision } };
      await client.patch(Item, { name: `item-${revision % COUNT}` }, { type: "merge", body });
    }
  };
  const equalPods = async (): Promise<string[]> => {
    const { items: pods } = await client.list(Pod, { namespace, labelSelector: `item!=${WITH_SIDECAR}` });
    return pods.map(({ metadata }) => metadata.uid).sort();
  };
  const containers = async (): Promise<string[] | undefined> =>
    (await client.get(Deployment, { name: WITH_SIDECAR }))?.spec?.template.spec?.containers.map(({ name }) => name);

  const go = await start(GO);
  await items.untilStamped(go.stamp, COUNT);
  const lacking = async (): Promise<string[]> => ((await equalPods()).length < COUNT - 1 ? ["some pods"] : []);
  await untilNothingPending("Not made", lacking, { timeoutMs: 60_000 });
  const before = await equalPods();

  const ours = await start(OURS);
  await keepEditing();
  assert.deepEqual(await containers(), ["app", "sidecar"]);
  await go.stop();
  await items.untilStamped(ours.stamp, COUNT);
  const goAgain = await start(GO);
  await keepEditing();
  assert.deepEqual(await containers(), ["app"]);
  assert.deepEqual(await equalPods(), before);

  await ours.stop();
  await items.untilStamped(goAgain.stamp, COUNT);
  await goAgain.stop();
  console.table(turns());
  assert.deepEqual(
    turns().map(({ writer }) => writer),
    [GO, OURS, GO],
  );
  console.log(`The sidecar went, and none of the other ${before.length} Deployments replaced a pod.`);
}

export async function takeoverSuite(): Promise<void> {
  writeFileSync(POLICY, JSON.stringify({ apiVersion: "audit.k8s.io/v1", kind: "Policy", rules: [AUDITED] }));
  rmSync(LOG, { force: true });
  const cluster = await startTestCluster({
    crds: ["bench/operator/item.yaml"],
    apiServerFlags: [`--audit-policy-file=${POLICY}`, `--audit-log-path=${LOG}`],
  });
  const items = new Items(cluster);
  try {
    await takeOverAndHandBack(await items.open(COUNT));
  } finally {
    await items.close();
    await cluster.stop();
  }
}
