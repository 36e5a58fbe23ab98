// One controller's way to the right to work: its election, and under `scaleOut` its share of the buckets.
import type { Client } from "../client/client.js";
import type { ControllerRunner, WorkSignals } from "../controller/controller-runner.js";
import { sharedAbortController } from "../core/async.js";
import type { Balancer } from "./election/balancer.js";
import type { Claim } from "./election/claim.js";
import { type ElectorOptions, LeaderElector } from "./election/elector.js";

export interface LeadershipOptions extends ElectorOptions {
  readonly gracePeriodMs: number;
}

export class Leadership {
  readonly #client: Client;
  readonly #runner: ControllerRunner;
  readonly #claim: Claim;
  readonly #options: LeadershipOptions;
  readonly #elector: LeaderElector;
  #balancer: Balancer | undefined;

  constructor(client: Client, runner: ControllerRunner, claim: Claim, options: LeadershipOptions) {
    this.#client = client;
    this.#runner = runner;
    this.#claim = claim;
    this.#options = options;
    this.#elector = new LeaderElector(client, claim, { ...options, annotations: () => this.#balancer?.annotations });
  }

  /** Why the Leases could not be read or written at the last try. */
  get failure(): unknown {
    return this.#elector.failure;
  }

  /** Undefined without `scaleOut`. */
  get buckets(): readonly number[] | undefined {
    return this.#balancer?.working;
  }

  /** Call it before the caches are first listed. */
  async lookAhead(signal: AbortSignal): Promise<void> {
    const { buckets: count } = this.#claim.scope;
    const elector = this.#elector;
    if (count !== undefined) {
      const { Balancer } = await import("./election/balancer.js");
      this.#balancer = new Balancer({
        client: this.#client,
        logger: this.#runner.logger,
        claim: this.#claim,
        count,
        identity: elector.identity,
        namespace: this.#options.namespace ?? this.#client.namespace,
        retryPeriodMs: elector.timing.retryPeriodMs,
        drainMs: this.#options.gracePeriodMs,
        mayForward: this.#runner.definition.setup !== undefined,
        restate: () => elector.renewSoon(),
      });
    }
    await Promise.all([elector.lookAhead(signal), this.#balancer?.lookAhead(signal)]);
  }

  /** Stands by, and then works until drained. `onLost` hears if the right to work is lost. */
  async lead(signals: Omit<WorkSignals, "fence" | "forward">, onLost: (error: unknown) => void): Promise<void> {
    const [runner, elector, balancer] = [this.#runner, this.#elector, this.#balancer];
    const renewing = sharedAbortController(signals.halted);
    try {
      if (!(await elector.acquire(signals.draining))) return;
      runner.logger.info(balancer ? "Sharing the work" : "Leading");
      elector.hold(renewing.signal).catch(onLost);
      // A standby's watches may be far behind what the last leader saw and did. So does each bucket's taker list afresh.
      if (elector.followsAnother && !balancer) await runner.catchUp(signals.draining);
      if (signals.draining.aborted) return;
      const forward = balancer && ((key: string): void => balancer.forward(key));
      await runner.work({ ...signals, fence: elector.assertLeading, forward }, (work) => {
        if (balancer && work) balancer.run(work, signals.draining).catch(onLost);
      });
    } finally {
      renewing.abort();
      balancer?.close();
      // User code that had to be abandoned may still be acting, so its Lease is left to expire.
      if (!signals.halted.aborted && !runner.hasAbandonedRuns) await elector.release();
    }
  }
}
