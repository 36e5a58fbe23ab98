import { randomUUID } from "node:crypto";
import type { Client } from "../runtime/client/client.js";
import type { Controller } from "../runtime/controller/define/definition.js";
import { CREATE_UNKNOWN, CREATING, DELETING, UPDATING } from "../runtime/controller/externals/outside-thing.js";
import { MARKER_PREFIX } from "../runtime/controller/records/marker.js";
import type { RunReport } from "../runtime/controller/run/report.js";
import { deferred } from "../runtime/core/async.js";
import { type Clock, systemClock } from "../runtime/core/clock.js";
import { messageOf } from "../runtime/core/errors.js";
import type { Logger } from "../runtime/core/logger.js";
import { claimOf } from "../runtime/operator/election/claim.js";
import { type Operator, startOperator } from "../runtime/operator/operator.js";
import { describe, keyOf, refOf, type StoredObject } from "../runtime/resource/metadata.js";
import { connectTo, type Endpoint } from "../tooling/control-plane/endpoint.js";
import { FaultInjector, type FaultInjectorHooks } from "./fault-injector.js";

/** A run that is due within this time counts as still happening. */
const HORIZON_MS = 1000;
/** A released Lease is taken at once, and a busy machine never costs a leader its own. */
const ELECTION = { retryPeriodMs: 200, renewDeadlineMs: 100_000, leaseDurationMs: 120_000 };

export interface Hosting extends Omit<FaultInjectorHooks, "onCrash"> {
  readonly controllers: readonly Controller[];
  readonly endpoint: Endpoint;
  readonly namespaces: readonly string[];
  readonly recordsNamespace: string;
  readonly isElected: boolean;
  readonly logger: Logger;
  readonly watchLagMs: number;
  readonly onRun: (report: RunReport) => void;
  readonly onMarker: (path: string) => void;
  readonly confine: (object: StoredObject) => boolean;
}

/** A clock whose timers can all be dropped, as a crash drops them. */
function stoppableClock(): Clock & { die(): void } {
  const timers = new Set<() => void>();
  let dead = false;
  return {
    ...systemClock,
    setTimer(delayMs, callback) {
      if (dead) return () => undefined;
      const cancel = systemClock.setTimer(delayMs, () => {
        timers.delete(cancel);
        callback();
      });
      timers.add(cancel);
      return () => {
        timers.delete(cancel);
        cancel();
      };
    },
    die() {
      dead = true;
      for (const cancel of timers) cancel();
    },
  };
}

function isOfElection(lease: string, controllers: readonly Controller[]): boolean {
  return controllers.some(({ definition }) => {
    const { leaseName, takenOver } = claimOf(definition, {});
    return lease === leaseName || lease === takenOver?.name;
  });
}

interface Instance {
  readonly injector: FaultInjector;
  readonly client: Client;
  readonly starting: Promise<void>;
  readonly crashed: Promise<void>;
  operator?: Operator;
  failure?: unknown;
}

/** An operator inside a test. After an injected crash it starts again with nothing remembered, as a pod would. */
export class HostedOperator {
  readonly #hosting: Hosting;
  readonly #lastRuns = new Map<string, RunReport>();
  /** It outlasts a crash, so that the next instance need not wait for the Lease to expire. */
  readonly #identity = randomUUID();
  #instance: Instance;

  constructor(hosting: Hosting) {
    this.#hosting = hosting;
    this.#instance = this.#begin();
  }

  get controllers(): readonly Controller[] {
    return this.#hosting.controllers;
  }

  get injector(): FaultInjector {
    return this.#instance.injector;
  }

  get operator(): Operator | undefined {
    return this.#instance.operator;
  }

  /** Whether each controller holds its Lease, if it needs one, and has been set up. */
  get isWorking(): boolean {
    return this.operator?.inspect().controllers.every(({ isWorking }) => isWorking) ?? false;
  }

  /** Rejects if the operator cannot start. */
  async started(): Promise<void> {
    await this.#instance.starting;
    if (this.#instance.failure) throw this.#instance.failure as Error;
  }

  /** What it is doing or about to do. */
  activity(): string[] {
    const { operator, failure } = this.#instance;
    if (failure) throw failure as Error;
    if (!operator) return ["the operator is starting"];
    if (!this.isWorking) return ["the operator is waiting to lead, or for its setup"];
    return operator.inspect().controllers.flatMap(({ name, kind, keys, queue, isWritingEvents, pending }) => [
      ...pending,
      ...queue.busyKeys(HORIZON_MS).map((key) => {
        const last = this.#lastRuns.get(`${name} ${key}`);
        const what = `${describe(kind, refOf(key))}${last?.object.metadata.deletionTimestamp ? ", held by its finalizer," : ""}`;
        if (last && !last.result) {
          return `${what} has failed ${queue.failures(key)} times in a row: ${messageOf(last.error)}`;
        }
        if (!last) return `${what} is in its first run`;
        const writes =
          last.writes.map(({ verb, kind, ref }) => `${verb} ${describe(kind, ref)}`).join(", ") || "nothing";
        return `${what} is running or due to. Its last run (${last.trigger}) wrote ${writes}${last.unready ? `; ${last.unready.message}` : ""}`;
      }),
      ...keys.flatMap((key) => this.#waitOutside(`${name} ${key}`)),
      ...(isWritingEvents ? ["an Event is being written"] : []),
    ]);
  }

  /** The resources whose last run failed with nothing more to come. */
  failures(): string[] {
    const live = new Set(
      this.operator?.inspect().controllers.flatMap(({ name, keys }) => keys.map((key) => `${name} ${key}`)),
    );
    return [...this.#lastRuns].flatMap(([id, { object, result, error }]) =>
      result || !live.has(id) ? [] : `${describe(object, object.metadata)} failed: ${messageOf(error)}`,
    );
  }

  /** Whether a resource waits for a person, as the result of a create is unknown. */
  get hasUnknownCreate(): boolean {
    return [...this.#lastRuns.values()].some(({ unready }) => unready?.reason === CREATE_UNKNOWN);
  }

  /** Runs every resource again, as a resync would. */
  rerunAll(): void {
    this.operator?.rerunAll();
  }

  async stop(): Promise<void> {
    for (let instance; instance !== this.#instance;) {
      instance = this.#instance;
      await instance.starting;
      await Promise.race([instance.operator?.stop(), instance.crashed]);
      await instance.client.close();
    }
  }

  /** No watch tells of an outside thing, so the next look at it may be more than the horizon away. */
  #waitOutside(id: string): string[] {
    const { object, unready } = this.#lastRuns.get(id) ?? {};
    const isWaiting = object && unready && [CREATING, UPDATING, DELETING].includes(unready.reason);
    return isWaiting ? [`${describe(object, object.metadata)} waits: ${unready.message}`] : [];
  }

  #begin(): Instance {
    const { controllers, endpoint, namespaces, recordsNamespace, isElected, logger, watchLagMs, confine } =
      this.#hosting;
    const clock = stoppableClock();
    const crash = deferred();
    const onCrash = (): void => {
      clock.die();
      instance.operator?.halt(new Error("the test crashed the operator"));
      void instance.client.close();
      crash.resolve();
      this.#instance = this.#begin();
    };
    const onWrite: FaultInjectorHooks["onWrite"] = (write, path, answer) => {
      const isElection = isElected && write.resource === "leases" && isOfElection(write.name, controllers);
      if (write.name.startsWith(MARKER_PREFIX)) this.#hosting.onMarker(path);
      else if (!isElection && write.namespace !== recordsNamespace) this.#hosting.onWrite(write, path, answer);
    };
    const injector = new FaultInjector({ ...this.#hosting, onWrite, onCrash });
    injector.watchLagMs = watchLagMs;
    const direct = connectTo(endpoint, { clock });
    const client = direct.derive({}, { send: injector.wrap(direct.parts.connections.send) });
    const onRun = (report: RunReport): void => {
      if (this.#instance !== instance) return;
      this.#lastRuns.set(`${report.controller} ${keyOf(report.object.metadata)}`, report);
      this.#hosting.onRun(report);
    };
    const starting = startOperator({
      controllers,
      recordsNamespace,
      leaderElection: isElected && { ...ELECTION, identity: this.#identity },
      client,
      namespaces,
      logger,
      onRun,
      confine,
      remoteTap: (send) => injector.wrap(send, { isRemote: true }),
      outsideTap: injector.outsideTap,
      gracePeriodMs: 2000,
      cacheSyncTimeoutMs: 10_000,
    }).then(
      (operator) => {
        instance.operator = operator;
      },
      (error: unknown) => {
        instance.failure = error;
      },
    );
    const instance: Instance = {
      injector,
      client,
      starting: Promise.race([starting, crash.promise]),
      crashed: crash.promise,
    };
    return instance;
  }
}
