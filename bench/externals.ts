// 10,000 outside things under a limit of 50 calls a second: a restart, and then one period of polls.
import type { Send } from "../runtime/client/transport/transport.js";
import type { Controller } from "../runtime/controller/define/definition.js";
import type { CallLimit } from "../runtime/controller/define/external.js";
import { defineController } from "../runtime/controller/define-controller.js";
import { defineExternal } from "../runtime/controller/externals/define-external.js";
import { DEFAULT_POLL_MS } from "../runtime/controller/externals/options.js";
import { sleep } from "../runtime/core/clock.js";
import { loggerFrom } from "../runtime/core/logger.js";
import { type Operator, startOperator } from "../runtime/operator/operator.js";
import type { Kind } from "../runtime/resource/kind.js";
import { ConfigMap } from "../runtime/resource/kinds.generated.js";
import { untilNothingPending } from "../tooling/control-plane/wait.js";
import { Figures } from "./figures.js";
import { Item, Items, newItem, withBareCluster } from "./items.js";

const THINGS = Number(process.env.BENCH_THINGS ?? 10_000);
const LIMIT = { perSecond: 50 };
const NEWCOMERS = 10;
const CALL_MS = 10;

/** An outside system in memory, which notes when each call began. */
class System {
  readonly things = new Set<string>();
  calls: { readonly key: string; readonly atMs: number }[] = [];

  controller(limit: CallLimit | undefined): Controller {
    const call = async <T>(key: string, act: () => T): Promise<T> => {
      this.calls.push({ key, atMs: performance.now() });
      await sleep(CALL_MS);
      return act();
    };
    const Thing = defineExternal({
      name: "thing",
      foundBy: "key",
      key: (name: string) => name,
      find: ({ key }) => call(key, () => (this.things.has(key) ? { state: {} } : undefined)),
      create: (_, { key }) => call(key, () => void this.things.add(key)),
      delete: ({ key }) => call(key, () => this.things.delete(key)),
      limit,
    });
    const kind: Kind = { ...Item, statusShape: { subresource: true } };
    return defineController(kind, {
      externals: [Thing],
      readyStatus: ({ reason }) => ({ stamp: reason, revision: 1 }),
      reconcile: async ({ metadata }, ctx) => void (await ctx.ensure(Thing, metadata.name)),
    });
  }

  get keysCalled(): number {
    return new Set(this.calls.map(({ key }) => key)).size;
  }

  /** The most calls that began within any stretch of this length. */
  busiest(windowMs: number): number {
    let [first, most] = [0, 0];
    for (const [index, { atMs }] of this.calls.entries()) {
      while ((this.calls[first]?.atMs ?? atMs) <= atMs - windowMs) first++;
      most = Math.max(most, index - first + 1);
    }
    return most;
  }
}

function until(what: string, isDone: () => Promise<boolean> | boolean): Promise<void> {
  return untilNothingPending("Not done", async () => ((await isDone()) ? [] : [what]), {
    timeoutMs: 900_000,
    intervalMs: 2000,
  });
}

export function externalsSuite(): Promise<void> {
  return withBareCluster(async (cluster) => {
    const [figures, system] = [new Figures(), new System()];
    const items = await new Items(cluster).open(THINGS);
    const { client, endpoint } = items;
    let writes = 0;
    const send: Send = (request, cancellation) => {
      if (request.method !== "GET") writes++;
      return client.parts.connections.send(request, cancellation);
    };
    const start = (limit?: CallLimit): Promise<Operator> =>
      startOperator({
        controllers: [system.controller(limit)],
        client: client.derive({}, { send }),
        namespaces: [endpoint.namespace],
        logger: loggerFrom(() => undefined),
      });
    // A record holds a new resource's state for a minute, and is then written once more.
    const areRecordsAtRest = async (): Promise<boolean> =>
      !JSON.stringify(await client.list(ConfigMap, { labelSelector: "kubewright.dev/record" })).includes("if-gone");

    const unlimited = await start();
    await items.untilStamped("Reconciled", THINGS);
    await sleep(65_000);
    await until("records are still being written", areRecordsAtRest);
    await unlimited.stop();
    figures.add("kubewright", { "writes to make one resource's thing": writes / THINGS });

    [system.calls, writes] = [[], 0];
    const operator = await start(LIMIT);
    const startedMs = performance.now();
    for (let index = 0; index < NEWCOMERS; index++) {
      const name = `new-${index}`;
      const ms = await items.timeToStatus(name, 1, () => client.create(Item, newItem(name)));
      figures.add("kubewright", { "ms until a new resource is ready, in the backlog": ms });
    }
    await until("the backlog", () => system.keysCalled >= THINGS + NEWCOMERS);
    figures.add("kubewright", {
      "s to look at all after a restart": (performance.now() - startedMs) / 1000,
      "most calls in a second, in the backlog": system.busiest(1000),
    });

    // The polls that were due during the backlog are made up for first.
    await sleep(Math.max(0, startedMs + 2 * DEFAULT_POLL_MS - performance.now()));
    [system.calls, writes] = [[], 0];
    await sleep(DEFAULT_POLL_MS);
    figures.add("kubewright", {
      "things looked at in one period": system.keysCalled,
      "calls in that period": system.calls.length,
      "most calls in a second, at rest": system.busiest(1000),
      "most calls in 30 s, at rest": system.busiest(30_000),
      "writes at rest": writes,
    });
    await operator.stop();
    await items.close();
    figures.print(`${THINGS} outside things, under a limit of ${LIMIT.perSecond} calls a second`);
  });
}
