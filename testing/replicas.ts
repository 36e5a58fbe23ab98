import type { Controller } from "../runtime/controller/define/definition.js";
import type { HostedOperator } from "./hosted-operator.js";
import type { Sandbox } from "./sandbox.js";
import type { FaultInjectorHooks } from "./fault-injector.js";

/** An operator under leader election, whose leader can be replaced. */
export class Replicas {
  readonly #sandbox: Sandbox;
  readonly #controllers: readonly Controller[];
  #leader: HostedOperator | undefined;

  constructor(sandbox: Sandbox, controllers: readonly Controller[]) {
    this.#sandbox = sandbox;
    this.#controllers = controllers;
  }

  /** Resolves once a new replica leads. */
  async start(): Promise<void> {
    await this.#promote(await this.#sandbox.host(this.#controllers, { elected: true }));
  }

  async stop(): Promise<void> {
    if (this.#leader) await this.#sandbox.retire(this.#leader);
  }

  /**
   * Starts a standby that hears nothing of what `missed` does, and then stops the leader. The standby's watches come
   * back only after its first runs, unless it replaces them itself. `onWrite` gets the standby's writes.
   */
  async handOver(missed: () => Promise<unknown>, onWrite?: FaultInjectorHooks["onWrite"]): Promise<void> {
    const standby = await this.#sandbox.host(this.#controllers, { elected: true, onWrite });
    try {
      await standby.started();
      standby.injector.pauseWatches();
      await missed();
      standby.injector.stallOpenWatches();
      await this.stop();
    } catch (error) {
      await standby.stop();
      throw error;
    }
    await this.#promote(standby);
    const runsBefore = this.#sandbox.runCount;
    // On a stale cache it may never be idle, so a few runs for each resource will do.
    const resources = standby.operator?.inspect().controllers.flatMap(({ keys }) => keys).length ?? 0;
    await this.#sandbox.waitFor(
      () => standby.activity().length === 0 || this.#sandbox.runCount - runsBefore > 3 * resources,
    );
    standby.injector.expireStalledWatches();
  }

  async #promote(replica: HostedOperator): Promise<void> {
    this.#leader = replica;
    this.#sandbox.operators.push(replica);
    await replica.started();
    await this.#sandbox.waitFor(() => replica.isWorking);
  }
}
