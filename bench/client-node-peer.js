// The TypeScript peer: an informer, a queue and ten workers on @kubernetes/client-node.
import { CustomObjectsApi, KubeConfig, makeInformer, PatchStrategy, setHeaderOptions } from "@kubernetes/client-node";

const { BENCH_NAMESPACE: namespace, BENCH_STAMP: stamp } = process.env;
const config = new KubeConfig();
config.loadFromFile(process.env.KUBECONFIG);
const api = config.makeApiClient(CustomObjectsApi);
const items = { group: "bench.kubewright.dev", version: "v1", plural: "items", namespace };
const informer = makeInformer(config, `/apis/${items.group}/v1/namespaces/${namespace}/items`, () =>
  api.listNamespacedCustomObject(items),
);

const waiting = new Set();
let active = 0;

async function reconcile(name) {
  const { spec, status } = informer.get(name, namespace);
  if (status?.stamp === stamp && status.revision === spec.revision) return;
  const body = { status: { stamp, revision: spec.revision } };
  await api.patchNamespacedCustomObjectStatus(
    { ...items, name, body },
    setHeaderOptions("Content-Type", PatchStrategy.MergePatch),
  );
}

function work() {
  for (const name of waiting) {
    if (active >= 10) return;
    waiting.delete(name);
    active++;
    reconcile(name)
      .catch(() => waiting.add(name))
      .finally(() => {
        active--;
        work();
      });
  }
}

for (const event of ["add", "update"]) {
  informer.on(event, ({ metadata }) => {
    waiting.add(metadata.name);
    setTimeout(work);
  });
}
informer.on("error", () => setTimeout(() => informer.start(), 1000));
await informer.start();
