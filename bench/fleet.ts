// A hundred second clusters, of which ten are silent. Each is a relay on loopback, and a token of its own, to one server.
import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { sleep } from "../runtime/core/clock.js";
import { Namespace, Secret } from "../runtime/resource/kinds.generated.js";
import type { TestCluster } from "../tooling/control-plane/cluster.js";
import { kubeconfigFor } from "../tooling/control-plane/endpoint.js";
import { grantAccess } from "../tooling/control-plane/service-account.js";
import { Figures, percentile } from "./figures.js";
import { withForked } from "./forked.js";
import { forEachIndex, Item, Items, withBareCluster } from "./items.js";

const TARGETS = 100;
const SILENT = 10;
/** Longer than it takes to find that a cluster has gone silent. */
const MEASURE_MS = 15_000;
const RULE = { apiGroups: [""], resources: ["configmaps"], verbs: ["get", "list", "watch", "create", "patch"] };
const CASES = ["none silent", "silent from the start", "silent in mid-run"] as const;

interface Relay {
  readonly server: string;
  /** From now on it takes connections, and drops all that they carry. */
  silence(): void;
  close(): void;
}

async function relayTo(server: string): Promise<Relay> {
  const sockets = new Set<Socket>();
  let isSilent = false;
  const listener = createServer({ noDelay: true }, (near) => {
    const far = isSilent ? undefined : connect(Number(new URL(server).port), "127.0.0.1").setNoDelay();
    const link = far ? [near, far] : [near];
    for (const socket of link) {
      sockets.add(socket);
      socket.on("error", () => undefined).on("close", () => link.forEach((end) => end.destroy()));
    }
    if (far) near.pipe(far).pipe(near);
    else near.resume();
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  return {
    server: `https://127.0.0.1:${(listener.address() as AddressInfo).port}`,
    silence() {
      isSilent = true;
      for (const socket of sockets) socket.unpipe().resume();
    },
    close() {
      listener.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}

/** Makes the Secret for the Item of this name. */
async function addTarget({ client, endpoint }: Items, name: string): Promise<Relay> {
  const namespace = `${endpoint.namespace}-${name}`;
  await client.create(Namespace, { metadata: { name: namespace } });
  const rights = { watched: [RULE], cluster: [], own: [], fallback: [] };
  const { token } = await grantAccess(client, { name: namespace, namespace }, rights, [namespace]);
  const relay = await relayTo(endpoint.server);
  const value = kubeconfigFor({ ...endpoint, server: relay.server, token });
  await client.create(Secret, { metadata: { name }, stringData: { value } });
  return relay;
}

async function measure(cluster: TestCluster, figures: Figures, which: (typeof CASES)[number]): Promise<void> {
  const items = await new Items(cluster).open(0);
  const relays: Relay[] = [];
  await forEachIndex(TARGETS, async (index) => {
    relays[index] = await addTarget(items, `item-${index}`);
  });
  const revise = (index: number, revision: number): Promise<unknown> =>
    items.client.apply(Item, { metadata: { name: `item-${index}` }, spec: { revision } } as object);
  // The silent ones come first in every queue.
  const silence = (): void => relays.slice(0, SILENT).forEach((relay) => relay.silence());

  await withForked<NodeJS.MemoryUsage>("bench/fleet-operator.ts", items.endpoint, async (report) => {
    // One target has loaded all code before the memory is first read.
    await revise(TARGETS - 1, 1);
    await items.untilStamped("Reconciled", 1);
    const before = await report();
    if (which === "silent from the start") silence();
    const startedMs = performance.now();
    await forEachIndex(TARGETS - 1, (index) => revise(index, 1));
    await items.untilStamped("Reconciled", which === "silent from the start" ? TARGETS - SILENT : TARGETS);
    figures.add(which, { "until those that answer are ready, s": (performance.now() - startedMs) / 1000 });
    if (which === "none silent") {
      await sleep(3000);
      const after = await report();
      const each = (key: keyof NodeJS.MemoryUsage): number => (after[key] - before[key]) / (TARGETS - 1) / 1000;
      figures.add(which, { "heap of an idle target, kB": each("heapUsed"), "RSS of an idle target, kB": each("rss") });
    }

    if (which === "silent in mid-run") silence();
    const times: number[] = [];
    for (let revision = 2, endMs = performance.now() + MEASURE_MS; performance.now() < endMs; revision++) {
      await forEachIndex(SILENT, (index) => revise(index, revision));
      for (let index = SILENT; index < TARGETS; index++) {
        times.push(await items.timeToStatus(`item-${index}`, revision, () => revise(index, revision)));
      }
    }
    figures.add(which, {
      "median, ms": percentile(times, 0.5),
      "p99, ms": percentile(times, 0.99),
      "longest, ms": percentile(times, 1),
    });
  });
  for (const relay of relays) relay.close();
  await items.close();
}

export function fleetSuite(): Promise<void> {
  return withBareCluster(async (cluster) => {
    const figures = new Figures();
    for (const which of CASES) await measure(cluster, figures, which);
    figures.print(`${TARGETS} second clusters, of which ${SILENT} are silent`);
  });
}
