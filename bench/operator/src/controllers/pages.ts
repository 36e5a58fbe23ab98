import { type Client, createInformer, defineController } from "kubewright";
import { ConfigMap } from "kubewright/kinds";
import { Item } from "../generated/bench.kubewright.dev/v1/index.js";

const { BENCH_WAY: way, BENCH_EXPECTED: expected, BENCH_NAMESPACE: namespace } = process.env;

function assertAll({ length }: readonly unknown[]): void {
  if (length !== Number(expected)) throw new Error(`Listed ${length} ConfigMaps, and not ${expected}.`);
}

async function listWithoutData(client: Client, signal: AbortSignal): Promise<readonly unknown[]> {
  // An internal option: the server sends whole objects, and the store drops their data.
  const form = { listsMetadataOnly: () => false, of: (item: object) => ({ ...item, data: {} }) };
  const options: object = { namespace, form };
  const informer = createInformer(client, ConfigMap, options);
  await informer.run({ signal }).initialized;
  return informer.store.list();
}

export default defineController(Item, {
  name: "pages",
  reads: [ConfigMap],
  async reconcile(_, ctx) {
    if (way === "declared") await ctx.require(ConfigMap, "unrelated-0");
    if (way === "dropping informer") assertAll(await listWithoutData(ctx.client, ctx.signal));
    if (way === "ctx.list") assertAll(await ctx.list(ConfigMap));
    if (way === "client.list") assertAll((await ctx.client.list(ConfigMap, { namespace })).items);
  },
});
