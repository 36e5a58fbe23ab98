// One controller, set up to run once over live resources with every write a dry run.
import { Registry } from "prom-client";
import type { Client } from "../../runtime/client/client.js";
import { type Definition, holdsRetiredFinalizer } from "../../runtime/controller/define/definition.js";
import { RecordStore } from "../../runtime/controller/records/record-store.js";
import { dryRecords, keepsRecords } from "../../runtime/controller/records/records.js";
import type { Unready } from "../../runtime/controller/run/journal.js";
import { perform, replaceRetiredFinalizers } from "../../runtime/controller/run/perform-run.js";
import { Run } from "../../runtime/controller/run/run.js";
import { ResourceState } from "../../runtime/controller/tracking/resource-state.js";
import { declaredKinds, WatchedKind } from "../../runtime/controller/tracking/watched-kind.js";
import { settlesWithin } from "../../runtime/core/clock.js";
import { explainError } from "../../runtime/core/errors.js";
import { loggerFrom } from "../../runtime/core/logger.js";
import { cachedForm } from "../../runtime/informer/cached-form.js";
import type { Result } from "../../runtime/queue/result.js";
import { isSecret, type Kind, kindId, resourceName } from "../../runtime/resource/kind.js";
import { describe, refOf, type StoredObject } from "../../runtime/resource/metadata.js";
import { type Change, changeOf } from "./changes.js";
import { type Action, DryWorld } from "../../tooling/simulation/dry-world.js";
import { asUsers } from "../../tooling/simulation/guard.js";
import { runCache } from "../../tooling/simulation/run-cache.js";
import { SecretValues } from "../../tooling/simulation/secret-values.js";
import type { Snapshot } from "../../tooling/simulation/snapshot.js";

export type Outcome =
  | { readonly is: "done" | "filtered" }
  | { readonly is: "waits"; readonly reason: string; readonly message: string }
  | { readonly is: "fails" | "not-previewed"; readonly message: string };

/** What one run would do. It holds no Secret's value. */
export interface Rehearsed {
  readonly controller: string;
  /** Such as `Database shop/orders`, or `setup`. */
  readonly resource: string;
  readonly outcome: Outcome;
  readonly changes: readonly Change[];
  readonly actions: readonly Action[];
  /** What one run cannot tell. */
  readonly doubts: readonly string[];
  readonly reads: readonly { readonly object: string; readonly exists: boolean }[];
}

export interface Stage {
  /** It sends through `dryLine`. */
  readonly client: Client;
  readonly snapshot: Snapshot;
  /** Empty for all. */
  readonly watched: readonly string[];
}

type Ending = { readonly result: Result; readonly unready: Unready | undefined } | { readonly error: unknown };

/** A run that waits for its own dry writes to take effect would wait for ever. */
const MAX_RUN_MS = 60_000;
/** Nothing that `teardown` does is reported, so it is not worth a long wait. */
const MAX_TEARDOWN_MS = 2000;
const SILENT = loggerFrom(() => undefined);
const NO_LISTENER = { unsubscribed: () => undefined, presenceChanged: () => undefined };

function refuseToFinalize(): never {
  throw new Error("A preview never calls finalize.");
}

/** Undefined if the controller's filter leaves the resource out. */
async function performIfWanted(run: Run): Promise<Ending | undefined> {
  const { definition, object } = run;
  if (definition.filter?.(object) ?? true) {
    return { result: await perform(run, () => undefined), unready: run.journal.unready };
  }
  if (holdsRetiredFinalizer(definition, object)) await replaceRetiredFinalizers(run);
  return undefined;
}

function outcomeOf(ending: Ending, [stop]: readonly string[]): Outcome {
  if (stop) return { is: "not-previewed", message: stop };
  if ("error" in ending) return { is: "fails", message: explainError(ending.error) };
  return ending.unready
    ? { is: "waits", reason: ending.unready.reason, message: ending.unready.message }
    : { is: "done" };
}

function doubtsOf(ending: Ending): string[] {
  if ("error" in ending) return [];
  if (ending.result.requeue && !(ending.result.afterMs > 0)) {
    return ["It asks to run again, or met a change made since the listing. The next run may change more."];
  }
  return [];
}

/** One attempt's surroundings. */
class Take {
  readonly stops: string[] = [];
  readonly secrets: SecretValues;
  readonly world: DryWorld;
  readonly client: Client;

  constructor({ client, snapshot }: Stage, controller: string, inherited?: SecretValues) {
    this.secrets = new SecretValues(inherited);
    this.world = new DryWorld(client.parts.requester.settings.send, snapshot, this.secrets, (why) =>
      this.stops.push(why),
    );
    this.client = client.derive(
      { fieldManager: `kubewright-${controller}` },
      { send: this.world.send, logger: SILENT },
    );
  }

  guarded<T>(work: () => T): T {
    return asUsers(
      (what) => this.stops.push(`it tried to ${what}. Skip that when ctx.dryRun is set, or give --allow-side-effects`),
      work,
    );
  }

  report(controller: string, resource: string, outcome: Outcome, doubts: readonly string[] = []): Rehearsed {
    const { secrets, world } = this;
    const message = "message" in outcome ? { message: secrets.hiddenIn(outcome.message) } : {};
    const reason = "reason" in outcome ? { reason: secrets.hiddenIn(outcome.reason) } : {};
    return {
      controller,
      resource,
      outcome: { ...outcome, ...reason, ...message },
      changes: world.entries.flatMap((entry) => changeOf(entry, secrets)),
      actions: world.actions.map(({ verb, target }) => ({ verb, target: secrets.hiddenIn(target) })),
      doubts: secrets.hiddenIn([...world.doubts, ...doubts]),
      reads: [],
    };
  }
}

export class Rehearsal {
  readonly #definition: Definition;
  readonly #stage: Stage;
  readonly #setup: Take;
  readonly #watched: ReadonlyMap<string, WatchedKind>;
  readonly #records: RecordStore;
  readonly #over = new AbortController();
  #prepared: { readonly deps: unknown } | { readonly problem: string } = { deps: undefined };

  constructor(definition: Definition, stage: Stage) {
    this.#definition = {
      ...definition,
      finalize: refuseToFinalize,
      timeoutMs: Math.min(definition.timeoutMs, MAX_RUN_MS),
    };
    this.#stage = stage;
    this.#setup = new Take(stage, definition.name);
    this.#records = new RecordStore(definition, this.#setup.client, stage.client.namespace);
    this.#watched = new Map(
      declaredKinds(definition).map((kind) => [kindId(kind), new WatchedKind(kind, definition, NO_LISTENER)]),
    );
  }

  /** If it fails, no run is previewed. */
  async setUp(): Promise<void> {
    const { setup } = this.#definition;
    const take = this.#setup;
    // A run that needs a record asks for it again, and so shows why it cannot be read.
    if (keepsRecords(this.#definition)) await this.#records.load(() => true).catch(() => undefined);
    const context = {
      signal: this.#over.signal,
      log: SILENT,
      client: take.client,
      registry: new Registry(),
      enqueue: () => undefined,
      dryRun: true,
    };
    try {
      const preparing = Promise.resolve(take.guarded(() => setup?.(context)));
      this.#prepared = (await settlesWithin(preparing, MAX_RUN_MS))
        ? { deps: await preparing }
        : { problem: `its setup did not end within ${MAX_RUN_MS / 1000} s` };
    } catch (error) {
      this.#prepared = { problem: `its setup failed: ${take.secrets.hiddenIn(explainError(error))}` };
    }
    if (take.stops[0]) this.#prepared = { problem: `in its setup, ${take.stops[0].replace("ctx.dryRun", "dryRun")}` };
  }

  /** What `setup` has done so far, with the work that it left going. */
  setupReport(): Rehearsed {
    const prepared = this.#prepared;
    const outcome: Outcome =
      "problem" in prepared ? { is: "not-previewed", message: prepared.problem } : { is: "done" };
    return this.#setup.report(this.#definition.name, "setup", outcome);
  }

  async tearDown(): Promise<void> {
    this.#over.abort();
    if (!("deps" in this.#prepared)) return;
    const { deps } = this.#prepared;
    const ending = this.#setup.guarded(async () => await this.#definition.teardown?.(deps));
    await settlesWithin(ending, MAX_TEARDOWN_MS);
  }

  /** `secrets` hides what this run read, in other text about the same resource. */
  async run(listed: StoredObject): Promise<{ report: Rehearsed; secrets: SecretValues }> {
    const { snapshot, watched } = this.#stage;
    const { name, kind } = this.#definition;
    const home = listed.metadata.namespace;
    const scopes = home === undefined && watched.length > 0 ? watched : [home];
    await Promise.all(
      [kind, ...declaredKinds(this.#definition)].flatMap((it) => scopes.map((scope) => snapshot.load(it, scope))),
    );
    // A read in another namespace is known only once the code has tried it.
    for (;;) {
      const needs: (() => Promise<unknown>)[] = [];
      const take = new Take(this.#stage, name, this.#setup.secrets);
      const report = await this.#attempt(listed, take, (its, namespace) =>
        needs.push(() => snapshot.load(its, namespace)),
      );
      if (needs.length === 0) return { report, secrets: take.secrets };
      await Promise.all(needs.map((load) => load()));
    }
  }

  #obstacle(object: StoredObject): string | undefined {
    const { optional } = this.#definition;
    if (object.metadata.deletionTimestamp) return "it is being deleted, and a preview never calls finalize";
    if ("problem" in this.#prepared) return this.#prepared.problem;
    const absent = declaredKinds(this.#definition).find(
      (kind) =>
        !optional.has(kindId(kind)) && this.#stage.snapshot.listing(kind, object.metadata.namespace)?.is === "absent",
    );
    return absent && `the cluster does not serve ${resourceName(absent)}`;
  }

  async #attempt(
    listed: StoredObject,
    take: Take,
    needs: (kind: Kind, namespace: string | undefined) => void,
  ): Promise<Rehearsed> {
    const definition = this.#definition;
    // The snapshot has no Secret's data. Reading it here also lets its values be hidden.
    const whole = isSecret(definition.kind) ? await take.client.get(definition.kind, listed.metadata) : listed;
    const object = cachedForm(definition.kind, whole ?? listed);
    const report = (outcome: Outcome, doubts?: string[]): Rehearsed =>
      take.report(definition.name, describe(object, object.metadata), outcome, doubts);
    const obstacle = this.#obstacle(object);
    if (obstacle) return report({ is: "not-previewed", message: obstacle });

    const gaps = { needs, cannotRead: (why: string) => void take.stops.push(why) };
    const view = { ...this.#stage, world: take.world, gaps, home: object.metadata.namespace };
    const cache = (kind: Kind): ReturnType<typeof runCache> =>
      runCache({ kind, labelSelector: "", metadataOnly: isSecret(kind) }, view);
    const environment = {
      definition,
      cluster: { client: take.client, resources: cache(definition.kind), cache },
      watched: this.#watched,
      records: dryRecords(this.#records),
      logger: SILENT,
      events: { record: () => undefined },
      deps: "deps" in this.#prepared ? this.#prepared.deps : undefined,
      dryRun: true,
    };
    const state = new ResourceState(object.metadata.uid);
    const run = new Run(environment, state, object);
    const ending = await take.guarded(() => performIfWanted(run)).catch((error: unknown) => ({ error }));
    if (!ending) return report({ is: "filtered" });
    const reads = (run.reads?.versions() ?? []).map(([id, version]) => {
      const [, kind = "", ...key] = id.split(" ");
      const name = describe({ kind }, refOf(key.join(" ")));
      return version === undefined
        ? { object: take.secrets.hiddenIn(name), exists: false }
        : { object: name, exists: true };
    });
    return { ...report(outcomeOf(ending, take.stops), doubtsOf(ending)), reads };
  }
}
