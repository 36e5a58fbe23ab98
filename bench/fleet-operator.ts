// The operator of the suite `fleet`. It has a process of its own, so that the memory that it reports is its alone.
import { defineController } from "../runtime/controller/define-controller.js";
import { loggerFrom } from "../runtime/core/logger.js";
import { startOperator } from "../runtime/operator/operator.js";
import type { Kind } from "../runtime/resource/kind.js";
import { ConfigMap } from "../runtime/resource/kinds.generated.js";
import { connectTo, type Endpoint } from "../tooling/control-plane/endpoint.js";
import { Item } from "./items.js";

const endpoint = JSON.parse(process.env.BENCH_SETUP ?? "") as Endpoint;
const kind: Kind = { ...Item, statusShape: { subresource: true } };
const controller = defineController(kind, {
  remote: { owns: [ConfigMap] },
  readyStatus: ({ reason }) => ({ stamp: reason }),
  async reconcile(item, ctx) {
    const { revision } = (item as unknown as { spec: { revision: number } }).spec;
    const { name, namespace } = item.metadata;
    const far = await ctx.cluster({ secret: name });
    // A namespace for each target keeps its watch from seeing the others' children.
    const metadata = { namespace: `${namespace}-${name}` };
    await far.apply(ConfigMap, { metadata, data: { revision: `${revision}` } });
    await ctx.prune();
    ctx.status.set({ revision });
  },
});

const operator = await startOperator({
  controllers: [controller],
  client: connectTo(endpoint),
  namespaces: [endpoint.namespace],
  logger: loggerFrom(() => undefined),
  gracePeriodMs: 1000,
});

process.on("message", () => {
  globalThis.gc?.();
  process.send?.(process.memoryUsage());
});
process.on("disconnect", () => void operator.stop().finally(() => process.exit()));
process.send?.("started");
