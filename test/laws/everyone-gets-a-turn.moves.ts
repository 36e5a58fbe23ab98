// The resources that take part in the test of the law. A feature joins it by adding a move to `moves`.
//
// A move has a `title`, and a `run(ctx, turn)` that is the `reconcile` of one resource. It calls `turn.reachedEnd()`
// once it has done what it is there for. `turn.number` counts its runs from 0, and `turn.edit` changes the resource as
// another writer would.
import fc from "fast-check";
import { requeueAfter } from "kubewright";
import { ConfigMap } from "kubewright/kinds";
import { Entry, System } from "./outside.js";

export const declarations = {
  owns: [ConfigMap],
  remote: { owns: [ConfigMap] },
  externals: [Entry],
  dynamicKinds: { groups: [""] },
  setup: () => ({ system: new System() }),
};

/** It is due again at once, so a few of these keep every worker busy. */
export const poller = {
  title: "poller",
  async run(ctx, turn) {
    await ctx.client.get(ConfigMap, { name: "outside" });
    if (turn.number >= 3) turn.reachedEnd();
    return requeueAfter(1);
  },
};

const oneOff = { title: "one-off", run: (_, turn) => turn.reachedEnd() };

/** The Secret `edge` leads to a cluster that answers. */
const mirror = {
  title: "mirror",
  async run(ctx, turn) {
    const edge = await ctx.cluster({ secret: "edge" });
    await edge.apply(ConfigMap, { metadata: { name: `${turn.name}-remote` } });
    await ctx.prune();
    turn.reachedEnd();
  },
};

const outside = {
  title: "outside thing",
  async run(ctx, turn) {
    await ctx.ensure(Entry, { name: turn.name, size: 1 });
    await ctx.prune();
    turn.reachedEnd();
  },
};

const bundle = {
  title: "bundle",
  async run(ctx, turn) {
    await ctx.applyAll([{ apiVersion: "v1", kind: "Secret", metadata: { name: turn.name } }], { asOperator: true });
    await ctx.prune();
    turn.reachedEnd();
  },
};

const inputs = {
  label: (value) => ({ metadata: { labels: { seen: `v${value}` } } }),
  annotation: (value) => ({ metadata: { annotations: { seen: `v${value}` } } }),
  spec: (value) => ({ spec: { text: `v${value}` } }),
};

/** Ten of them, so that one run meets the same change many times over. */
const childrenOf = ({ name }) => Array.from({ length: 10 }, (_, index) => ({ name: `${name}-${index}` }));

/** Like `Promise.all`, but it lets every call end. */
async function atOnce(calls) {
  await Promise.allSettled(calls);
  await Promise.all(calls);
}

const applyAll = (ctx, turn) =>
  atOnce(childrenOf(turn).map((metadata) => ctx.apply(ConfigMap, { metadata, data: { by: "us" } })));

/** What a run must not do for an outdated resource. */
const steps = {
  prune: (ctx) => ctx.prune(),
  delete: (ctx, turn) => atOnce(childrenOf(turn).map((child) => ctx.delete(ConfigMap, child))),
  async "undo edits"(ctx, turn) {
    const edit = { type: "merge", body: { data: { by: "them" } } };
    await atOnce(childrenOf(turn).map((child) => ctx.client.patch(ConfigMap, child, edit)));
    await applyAll(ctx, turn);
  },
};

/** One of its inputs changes during every run, through `period` values. */
function churning({ input, step, period }) {
  return {
    title: `${step} while its ${input} goes through ${period} values`,
    async run(ctx, turn) {
      if (turn.number === 0) return applyAll(ctx, turn).then(() => requeueAfter(1));
      if (turn.hasReachedEnd) return undefined;
      await turn.edit(inputs[input](turn.number % period));
      await steps[step](ctx, turn);
      return turn.reachedEnd();
    },
  };
}

const keyOf = (table) => fc.constantFrom(...Object.keys(table));

export const moves = fc.oneof(...[poller, oneOff, mirror, outside, bundle].map((move) => fc.constant(move)), {
  weight: 3,
  arbitrary: fc
    .record({ input: keyOf(inputs), step: keyOf(steps), period: fc.constantFrom(2, 3, Infinity) })
    .map(churning),
});
