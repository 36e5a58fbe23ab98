// An operator of Widgets whose `text` lists the buckets that it wants, as `[{ name, size, ...options }]`.
import { findCondition } from "kubewright";
import { expect } from "vitest";
import { freshNamespace, kubectl } from "../support/cluster.js";
import { Widget } from "../support/kinds.js";
import { merge, operate } from "../support/operators.js";
import { startProvider } from "../support/provider.js";

export const specOf = (...wants) => ({ text: JSON.stringify(wants) });

/** Runs the last `kubectl` line of the ready condition, or the one with this word. */
export async function doAsTold(it, word = "") {
  const lines = (await it.ready()).match(/kubectl annotate( [^ ]*[^ .])+?(=\w+|-)(?=\.|$)/g);
  const line = lines.findLast((one) => one.includes(word));
  expect(await kubectl(line.split(" ").slice(1))).toMatchObject({ code: 0 });
}

export function once(method, trouble) {
  const left = [trouble];
  return (asked) => (asked === method ? left.pop() : undefined);
}

export function bucketsOptions(Bucket, { prunes = true } = {}) {
  return {
    externals: [Bucket],
    readyCondition: "Ready",
    async reconcile({ spec }, ctx) {
      for (const { name, size = 1, ...options } of JSON.parse(spec.text)) {
        await ctx.ensure(Bucket, { name, size }, options);
      }
      if (prunes) await ctx.prune();
    },
  };
}

/** `more` may hold `prunes`, options of the `controller`, and those of `operate`. */
export async function shop(foundBy, external = {}, { controller, prunes, ...more } = {}) {
  const { client, endpoint, namespace } = await freshNamespace();
  const { provider, Bucket } = await startProvider(foundBy, external);
  const definition = { ...bucketsOptions(Bucket, { prunes }), ...controller };
  const startWith = (changes, options) =>
    operate(endpoint, Widget, { ...definition, ...changes }, { ...more, ...options });
  const start = (options) => startWith({}, options);
  const ready = async (name = "a") => {
    const widget = await client.get(Widget, { name });
    const condition = findCondition(widget, "Ready");
    if (!widget) return "gone";
    return condition?.observedGeneration === widget.metadata.generation
      ? `${condition.reason}: ${condition.message}`
      : "unseen";
  };
  const it = {
    client,
    endpoint,
    namespace,
    provider,
    Bucket,
    start,
    startWith,
    ready,
    running: await start(),
    is: (pattern, name) => expect.poll(() => ready(name)).toMatch(pattern),
    create: (name, ...wants) => client.create(Widget, { metadata: { name }, spec: specOf(...wants) }),
    edit: (...wants) => merge(client, Widget, "a", { spec: specOf(...wants) }),
    delete: (name = "a") => client.delete(Widget, { name }),
    rerun: () => it.running.operator.rerunAll(),
    async restart(meanwhile) {
      await it.running.operator.stop();
      await meanwhile?.();
      it.running = await start();
    },
    async made(...wants) {
      await it.create("a", ...wants);
      await it.is(/^Reconciled/);
    },
  };
  return it;
}
