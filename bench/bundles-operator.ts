// The operator of the suite `bundles`. It has a process of its own, so that the CPU time that it reports is its alone.
import type { Send } from "../runtime/client/transport/transport.js";
import { defineController } from "../runtime/controller/define-controller.js";
import { loggerFrom } from "../runtime/core/logger.js";
import { startOperator } from "../runtime/operator/operator.js";
import type { Kind } from "../runtime/resource/kind.js";
import { connectTo, type Endpoint } from "../tooling/control-plane/endpoint.js";
import { Item } from "./items.js";

export interface Setup {
  readonly endpoint: Endpoint;
  readonly kinds: readonly Kind[];
}

/** The answer to each message. Its counts are since the start. */
export interface Report {
  readonly cpuSeconds: number;
  readonly requests: number;
  readonly writes: number;
  readonly resourcesRun: number;
  readonly watchesOfParts: number;
}

const { endpoint, kinds } = JSON.parse(process.env.BENCH_SETUP ?? "") as Setup;
const client = connectTo(endpoint);
const counts = { requests: 0, writes: 0 };
const send: Send = (request, cancellation) => {
  counts.requests++;
  if (request.method !== "GET") counts.writes++;
  return client.parts.connections.send(request, cancellation);
};

const finished = new Set<string>();
const kind: Kind = { ...Item, statusShape: { subresource: true } };
const controller = defineController(kind, {
  dynamicKinds: { groups: "*" },
  readyStatus: ({ reason }) => ({ stamp: reason }),
  async reconcile(item, ctx) {
    const { revision } = (item as unknown as { spec: { revision: number } }).spec;
    const objects = Array.from({ length: revision }, (_, index) => {
      const { apiVersion, kind } = kinds[index % kinds.length] as Kind;
      return { apiVersion, kind, metadata: { name: `${item.metadata.name}-${index}` }, spec: { index } };
    });
    ctx.readyWhen(...(await ctx.applyAll(objects, { asOperator: true })));
    await ctx.prune();
    finished.add(item.metadata.name);
  },
});

const atStart = process.cpuUsage();
const operator = await startOperator({
  controllers: [controller],
  client: client.derive({}, { send }),
  namespaces: [endpoint.namespace],
  logger: loggerFrom(() => undefined),
});

process.on("message", () => {
  const { user, system } = process.cpuUsage(atStart);
  process.send?.({
    ...counts,
    cpuSeconds: (user + system) / 1e6,
    resourcesRun: finished.size,
    watchesOfParts: operator.inspect().watches.filter(({ spec }) => spec.kind.kind !== Item.kind).length,
  } satisfies Report);
});
process.on("disconnect", () => void operator.stop().then(() => process.exit()));
process.send?.("started");
