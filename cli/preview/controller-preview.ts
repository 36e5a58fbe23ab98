// One controller, set up to run once over live resources with every write a dry run.
import { Registry } from "prom-client";
import { type Definition, hasInventory } from "../../runtime/controller/define/definition.js";
import type { Entries } from "../../runtime/controller/records/format.js";
import { RecordStore } from "../../runtime/controller/records/record-store.js";
import { dryRecords, keepsRecords } from "../../runtime/controller/records/resource-record.js";
import { savedKubeconfigs } from "../../runtime/controller/remote/saved-kubeconfigs.js";
import { runOnce, type SingleRun } from "../../runtime/controller/run-once.js";
import { declaredKinds } from "../../runtime/controller/tracking/watched-kind.js";
import { settlesWithin } from "../../runtime/core/clock.js";
import { explainError, findApiError } from "../../runtime/core/errors.js";
import { cachedForm } from "../../runtime/informer/cached-form.js";
import { groupOf, isSecret, type Kind, kindId, resourceName } from "../../runtime/resource/kind.js";
import { describe, keyOf, refOf, type StoredObject } from "../../runtime/resource/metadata.js";
import type { ObjectOverlay } from "../../tooling/simulation/object-overlay.js";
import { overlayCluster } from "../../tooling/simulation/overlay-cache.js";
import type { SecretValues } from "../../tooling/simulation/secret-values.js";
import { simulatedRemotes } from "../../tooling/simulation/simulated-remotes.js";
import { simulatedInventories } from "../../tooling/simulation/simulated-target.js";
import { inCluster } from "./changes.js";
import { PreviewedExternal } from "./outside-things.js";
import { type Outcome, PreviewAttempt, type PreviewCluster, type RunPreview, SILENT } from "./preview-attempt.js";

/** A run that waits for its own dry writes to attempt effect would wait for ever. */
const MAX_RUN_MS = 60_000;
/** Nothing that `teardown` does is reported, so it is not worth a long wait. */
const MAX_TEARDOWN_MS = 2000;

function refuseToFinalize(): never {
  throw new Error("A preview never calls finalize.");
}

function outcomeOf({ ending, isLeftOut, run }: SingleRun, [stop]: readonly string[]): Outcome {
  if (stop) return { is: "not-previewed", message: stop };
  if (ending.is === "failure") return { is: "fails", message: explainError(ending.error) };
  if (isLeftOut) return { is: "filtered" };
  const { unready } = run.journal;
  return unready ? { is: "waits", reason: unready.reason, message: unready.message } : { is: "done" };
}

function caveatsOf({ ending }: SingleRun, { entries }: ObjectOverlay): string[] {
  const grantsRights = entries.some(({ now }) => now && groupOf(now) === "rbac.authorization.k8s.io");
  if (grantsRights && ending.is === "failure" && findApiError(ending.error)?.code === 403) {
    return ["It changes roles or their bindings, and the server judged its requests by the rights as they are now."];
  }
  return ending.is === "result" && ending.result.requeue && !(ending.result.afterMs > 0)
    ? ["It asks to run again, or met a change made since the listing. The next run may change more."]
    : [];
}

export class ControllerPreview {
  readonly #definition: Definition;
  readonly #cluster: PreviewCluster;
  readonly #setup: PreviewAttempt;
  readonly #records: RecordStore;
  readonly #over = new AbortController();
  #prepared: { readonly deps: unknown } | { readonly problem: string } = { deps: undefined };

  constructor(definition: Definition, cluster: PreviewCluster) {
    this.#definition = {
      ...definition,
      finalize: refuseToFinalize,
      timeoutMs: Math.min(definition.timeoutMs, MAX_RUN_MS),
    };
    this.#cluster = cluster;
    this.#setup = new PreviewAttempt(cluster, definition.name);
    this.#records = new RecordStore(definition, this.#setup.client, cluster.client.namespace);
  }

  /** If it fails, no run is previewed. */
  async setUp(): Promise<void> {
    const { setup } = this.#definition;
    const attempt = this.#setup;
    // A run that needs a record asks for it again, and so shows why it cannot be read.
    if (keepsRecords(this.#definition)) await this.#records.load(() => true).catch(() => undefined);
    const context = {
      signal: this.#over.signal,
      log: SILENT,
      client: attempt.client,
      registry: new Registry(),
      enqueue: () => undefined,
      dryRun: true,
    };
    try {
      const preparing = Promise.resolve(attempt.guarded(() => setup?.(context)));
      this.#prepared = (await settlesWithin(preparing, MAX_RUN_MS))
        ? { deps: await preparing }
        : { problem: `its setup did not end within ${MAX_RUN_MS / 1000} s` };
    } catch (error) {
      this.#prepared = { problem: `its setup failed: ${attempt.secrets.hiddenIn(explainError(error))}` };
    }
    if (attempt.stops[0]) {
      this.#prepared = { problem: `in its setup, ${attempt.stops[0].replace("ctx.dryRun", "dryRun")}` };
    }
  }

  /** What `setup` has done so far, with the work that it left going. */
  setupReport(): RunPreview {
    const prepared = this.#prepared;
    const outcome: Outcome =
      "problem" in prepared ? { is: "not-previewed", message: prepared.problem } : { is: "done" };
    return this.#setup.report("setup", outcome);
  }

  async tearDown(): Promise<void> {
    this.#over.abort();
    if (!("deps" in this.#prepared)) return;
    const { deps } = this.#prepared;
    const ending = this.#setup.guarded(async () => await this.#definition.teardown?.(deps));
    await settlesWithin(ending, MAX_TEARDOWN_MS);
  }

  /** `secrets` hides what this run read, in other text about the same resource. */
  async run(listed: StoredObject): Promise<{ report: RunPreview; secrets: SecretValues }> {
    const { snapshot, watched } = this.#cluster;
    const { name, kind } = this.#definition;
    const home = listed.metadata.namespace;
    const scopes = home === undefined && watched ? watched : [home];
    await Promise.all(
      [kind, ...declaredKinds(this.#definition)].flatMap((it) => scopes.map((scope) => snapshot.load(it, scope))),
    );
    // A read in another namespace is known only once the code has tried it.
    for (;;) {
      const needs: (() => Promise<unknown>)[] = [];
      const attempt = new PreviewAttempt(this.#cluster, name, this.#setup.secrets);
      const report = await this.#makeAttempt(listed, attempt, (its, namespace) =>
        needs.push(() => snapshot.load(its, namespace)),
      );
      if (needs.length === 0) return { report, secrets: attempt.secrets };
      await Promise.all(needs.map((load) => load()));
    }
  }

  /** The outside things and the children that the resource's record lists. */
  async readRecord({ metadata }: StoredObject): Promise<Pick<Entries, "externals" | "inventory">> {
    if (this.#definition.externals.length === 0 && !hasInventory(this.#definition)) return {};
    return this.#records.of(metadata).read();
  }

  #obstacle(object: StoredObject): string | undefined {
    const { optional } = this.#definition;
    if (object.metadata.deletionTimestamp) return "it is being deleted, and a preview never calls finalize";
    if ("problem" in this.#prepared) return this.#prepared.problem;
    const absent = declaredKinds(this.#definition).find(
      (kind) =>
        !optional.has(kindId(kind)) && this.#cluster.snapshot.listing(kind, object.metadata.namespace)?.is === "absent",
    );
    return absent && `the cluster does not serve ${resourceName(absent)}`;
  }

  async #makeAttempt(
    listed: StoredObject,
    attempt: PreviewAttempt,
    onUnlisted: (kind: Kind, namespace: string | undefined) => void,
  ): Promise<RunPreview> {
    const definition = this.#definition;
    // The snapshot has no Secret's data. Reading it here also lets its values be hidden.
    const whole = isSecret(definition.kind) ? await attempt.client.get(definition.kind, listed.metadata) : listed;
    const object = cachedForm(definition.kind, whole ?? listed);
    const report = (outcome: Outcome, caveats?: string[]): RunPreview =>
      attempt.report(describe(object, object.metadata), outcome, caveats);
    const obstacle = this.#obstacle(object);
    if (obstacle) return report({ is: "not-previewed", message: obstacle });

    const { snapshot, watched } = this.#cluster;
    const onUnreadable = (why: string): void => void attempt.stops.push(why);
    const view = { home: object.metadata.namespace, watched, onUnlisted, onUnreadable };
    const remotes = simulatedRemotes({
      reach: async (kubeconfig, secret) => {
        const remote = await this.#cluster.remotes.of(kubeconfig);
        return remote.is === "up" ? attempt.enter(remote, keyOf(secret)) : remote;
      },
      readSaved: (record, id) => savedKubeconfigs(attempt.client, this.#cluster.client.namespace).read(record, id),
    });
    const environment = {
      cluster: overlayCluster(attempt.client, attempt.overlay, definition.kind, (kind) => snapshot.baseOf(kind, view)),
      inventories: simulatedInventories(
        definition,
        {
          overlay: attempt.overlay,
          kinds: snapshot.kinds,
          async objectsOf(kind, namespace) {
            const objects = snapshot.baseOf(kind, view);
            if (objects.covers(namespace)) await snapshot.load(kind, namespace);
            return objects;
          },
        },
        remotes,
      ),
      records: dryRecords(this.#records),
      logger: SILENT,
      events: { record: () => undefined },
      deps: "deps" in this.#prepared ? this.#prepared.deps : undefined,
      dryRun: true,
    };
    const things = this.#records.of(object.metadata).known().externals?.things ?? [];
    const externals = definition.externals.map(
      (it) => new PreviewedExternal(it, attempt, things, this.#cluster.allowsSideEffects).definition,
    );
    const claims = { client: this.#setup.client, recordsNamespace: this.#cluster.client.namespace };
    const single = await attempt.guarded(() => runOnce({ ...definition, externals }, environment, object, claims));
    const reads = (single.run.reads?.versions() ?? []).map(([id, version]) => {
      const [named = "", place] = id.split(" in ");
      const [, kind = "", ...key] = named.split(" ");
      const name = `${describe({ kind }, refOf(key.join(" ")))}${inCluster(place)}`;
      return version === undefined
        ? { object: attempt.secrets.hiddenIn(name), exists: false }
        : { object: name, exists: true };
    });
    return { ...report(outcomeOf(single, attempt.stops), caveatsOf(single, attempt.overlay)), reads };
  }
}
