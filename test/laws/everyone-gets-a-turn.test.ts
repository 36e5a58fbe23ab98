// The law: under any load, each resource that is due runs, and gets to the end of its run, within a bounded number of
// others' runs. Among n resources, one that is due waits for at most 5 n runs, and needs at most 5 of its own.
import fc from "fast-check";
import { Secret } from "kubewright/kinds";
import { expect, test } from "vitest";
import { Postponed } from "../../runtime/controller/define/early-exits.js";
import { kubeconfigFor } from "../../tooling/control-plane/endpoint.js";
import { ManualClock } from "../support/clock.js";
import { freshNamespace } from "../support/cluster.js";
import { Widget } from "../support/kinds.js";
import { merge, operate } from "../support/operators.js";
import { declarations, moves, poller } from "./everyone-gets-a-turn.moves.js";

const SEED = Number(process.env.KUBEWRIGHT_LAW_SEED ?? 3);
const ROUNDS = Number(process.env.KUBEWRIGHT_LAW_CASES ?? 6);

const OTHERS_RUNS_PER_RESOURCE = 5;
const MAX_OWN_RUNS = 5;
/** Time passes only as runs start. So a backoff adds a run or two to a wait. */
const RUN_MS = 50;

const scenarios = fc.record({
  concurrency: fc.integer({ min: 1, max: 3 }),
  /** These are in the first list. */
  backlog: fc.array(moves, { minLength: 2, maxLength: 8, size: "max" }),
  /** These are made while the operator runs, after enough pollers to keep it busy. */
  live: fc.array(moves, { minLength: 2, maxLength: 8, size: "max" }),
});

test.each(fc.sample(scenarios, { seed: SEED, numRuns: ROUNDS }))(
  "everyone gets a turn, in scenario %#",
  async ({ concurrency, backlog, live }) => {
    const { client, endpoint } = await freshNamespace();
    await client.create(Secret, { metadata: { name: "edge" }, stringData: { value: kubeconfigFor(endpoint) } });
    const clock = new ManualClock();
    const load = Array.from({ length: concurrency + 3 }, () => poller);
    const resources = [...backlog, ...load, ...live].map((move, index) => ({
      name: `r${index}`,
      title: `r${index} (${index < backlog.length ? "listed" : "live"}: ${move.title})`,
      move,
      runs: 0,
      /** Undefined while it is not known to be due. */
      waited: index < backlog.length ? 0 : undefined,
      hasReachedEnd: false,
    }));
    const maxWait = OTHERS_RUNS_PER_RESOURCE * resources.length;
    const breaches = new Set();
    let isLoaded = false;

    const reconcile = async ({ metadata: { name } }, ctx) => {
      const self = resources.find((resource) => resource.name === name);
      self.waited = undefined;
      clock.advance(RUN_MS);
      for (const other of resources.filter((it) => it.waited !== undefined && !it.hasReachedEnd)) {
        if (++other.waited > maxWait) breaches.add(`${other.title} was passed over by ${maxWait} runs`);
      }
      const { runs: number, hasReachedEnd } = self;
      if (number >= MAX_OWN_RUNS && !hasReachedEnd) breaches.add(`${self.title} got to no end in ${MAX_OWN_RUNS} runs`);
      // The backlog's work must not be over before the load is there.
      if (isLoaded) self.runs++;
      const turn = {
        name,
        number,
        hasReachedEnd,
        edit: (body) => merge(client, Widget, name, body),
        reachedEnd() {
          self.hasReachedEnd = true;
        },
      };
      let isPostponed = false;
      try {
        return await self.move.run(ctx, turn);
      } catch (error) {
        isPostponed = error instanceof Postponed;
        throw error;
      } finally {
        // It is not due until its cluster has answered.
        self.waited = isPostponed ? undefined : 0;
      }
    };

    const create = async (some) => {
      for (const { name } of some) await client.create(Widget, { metadata: { name } });
    };
    await create(resources.slice(0, backlog.length));
    const { logger } = await operate(endpoint, Widget, { ...declarations, concurrency, reconcile }, { clock });
    await create(resources.slice(backlog.length, backlog.length + load.length));
    isLoaded = true;
    await create(resources.slice(backlog.length + load.length));

    await expect.poll(() => breaches.size > 0 || resources.every((it) => it.hasReachedEnd)).toBe(true);
    expect([...breaches]).toEqual([]);
    expect(logger.lines.filter((line) => line.startsWith("error"))).toEqual([]);
  },
);
