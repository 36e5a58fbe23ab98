// One run's `applyAll` and listed children, their `prune`, and the deletes that follow `finalize`.
// Promise: a child goes only if the run is known not to want it. After an apply that did not finish, that is unknown.
import type { DeleteOptions } from "../../client/options.js";
import { coveringCause, explainError, findCause } from "../../core/errors.js";
import { jsonEqual } from "../../core/json.js";
import { type Kind, kindId, type ObjectInit } from "../../resource/kind.js";
import type { ObjectRef, StoredObject } from "../../resource/metadata.js";
import type { ChildOptions } from "../define/context-types.js";
import type { ApplyAllOptions, DynamicKinds, PruneOptions, Rights } from "../define/dynamic-kinds.js";
import type { Postponed, Waiting } from "../define/early-exits.js";
import type { ClusterOptions } from "../define/remote.js";
import { abandonCommand, asksToAbandon } from "../records/annotations.js";
import { describeInventory, HOME, type ListedChild } from "../records/inventory.js";
import { accountIn } from "./account.js";
import { ApplyAll } from "./apply-all.js";
import { ClusterChildren } from "./cluster-children.js";
import type { InventoryRun, RunInventory, Target } from "./contract.js";
import { readManifests } from "./manifests.js";
import { isMissing, type OrphanMarker } from "./orphan-marker.js";
import type { InventoryAccess, Remotes, RunRemote } from "./remote-contract.js";
import { removeRemoteChildren } from "./remote-removal.js";
import { type Occasion, Removal } from "./remove-children.js";
import { CLAIM, CRD, groupKindOf, NAMESPACE } from "./stages.js";

const RETRY_SUPERSEDED_MS = 1000;

export interface InventoryParts {
  readonly run: InventoryRun;
  readonly home: Target;
  /** Undefined for a run that stores nothing. */
  readonly marker: OrphanMarker | undefined;
  /** The resources that are known to have their marker, by an object that lasts as long as the memory of each. */
  readonly marked: WeakSet<object>;
  /** Undefined unless the controller declares `remote`. */
  readonly remotes?: Pick<Remotes, "of"> | undefined;
}

export class Inventory implements RunInventory, InventoryAccess {
  readonly run: InventoryRun;
  readonly home: Target;
  readonly #parts: InventoryParts;
  readonly #home: ClusterChildren;
  readonly #remote: RunRemote | undefined;
  readonly #hadInventory: boolean;
  /** By `kindId`. */
  readonly #kinds = new Map<string, Kind>();
  readonly #failures: unknown[] = [];
  #onTheirWay = 0;
  #hasReportedLoss = false;
  #marking: Promise<void> | undefined;

  constructor(parts: InventoryParts) {
    const { run, home: target } = parts;
    this.run = run;
    this.home = target;
    this.#parts = parts;
    this.#remote = parts.remotes?.of(this);
    this.#hadInventory = run.record.known().inventory !== undefined;
    this.#home = new ClusterChildren({
      run,
      id: HOME,
      target,
      owner: run.owner,
      beforeUnreferenced: this.mark,
      foundReferenced: () => this.#reportIfRecordLost(),
    });
  }

  takes(kind: Kind, ref: ObjectRef): boolean {
    const { owner, definition } = this.#parts.run;
    if (owner.namespace === undefined || owner.namespace === ref.namespace) return false;
    return kind.scope === "Cluster" || definition.anyNamespace.has(kindId(kind));
  }

  want(kind: Kind, ref: ObjectRef, how: "applied" | "kept"): void {
    this.#home.want(kind, ref, how);
  }

  apply(kind: Kind, ref: ObjectRef, given: ObjectInit, options: ChildOptions): Promise<StoredObject> {
    const placement = { kind, ref, declared: true } as const;
    return this.tracked(async () => this.#home.apply(placement, await this.#home.open(placement), given, options));
  }

  applyAll(objects: unknown, options: Rights & ApplyAllOptions): Promise<StoredObject[]> {
    return this.tracked(() => {
      const { definition, object } = this.run;
      const bounds = definition.dynamicKinds as DynamicKinds;
      return this.applyAllIn(this.#home, objects, bounds, accountIn(options, object, bounds), options);
    });
  }

  readonly applyAllIn: InventoryAccess["applyAllIn"] = async (children, objects, bounds, account, options) => {
    const applied = await new ApplyAll(children, account, options).run(readManifests(objects, bounds));
    for (const { kind } of applied) this.noteKind(kind);
    return applied.map((it) => it.object);
  };

  cluster(options: ClusterOptions): Promise<unknown> {
    return this.tracked(() => (this.#remote as RunRemote).cluster(options));
  }

  noteKind(kind: Kind): void {
    this.#kinds.set(kindId(kind), kind);
  }

  refsOf(kind: Kind): ObjectRef[] {
    return this.#home.refsOf(kind);
  }

  delete(kind: Kind, ref: ObjectRef, options: DeleteOptions): Promise<boolean> {
    return this.#home.delete(kind, ref, options);
  }

  kindOf({ apiVersion = "", kind = "" }: ObjectInit): Kind | undefined {
    return this.#kinds.get(kindId({ apiVersion, kind }));
  }

  async prune(options: PruneOptions, pruneOthers: () => Promise<void>): Promise<void> {
    if (this.#failures.length > 0) throw this.#failures[0];
    if (this.#onTheirWay > 0) throw new Error("prune was refused, because an apply in this run has not been awaited.");
    await pruneOthers();
    const cascades = [...(options.customResourceDefinitions ? [CRD] : []), ...(options.namespaces ? [NAMESPACE] : [])];
    await this.#recordCascades(cascades);
    const mayGo = (key: string, { declared }: ListedChild): boolean => {
      const groupKind = groupKindOf(key);
      if (groupKind === CLAIM) return options.persistentVolumeClaims === true;
      return declared === true || ![CRD, NAMESPACE].includes(groupKind) || cascades.includes(groupKind);
    };
    const home = this.#home;
    const neededMarker = this.#needsMarker();
    await this.tracked(async () => {
      const keys = home.unwanted().filter((key) => mayGo(key, home.listed.all[key] as ListedChild));
      await new Removal(home, { is: "prune" }).remove(keys);
      if (this.#remote) await removeRemoteChildren(this.run, this.#remote, { is: "prune" }, mayGo);
      if (neededMarker && !this.#needsMarker()) await this.#releaseMarker();
    });
  }

  async deleteAll(): Promise<void> {
    const { run, marker } = this.#parts;
    const known = run.record.known().inventory;
    // Each delete has its own proof, so what memory holds will do for a record that has been lost since.
    if (!(await run.record.read()).inventory && known) {
      await run.record.change((entries) => ({ ...entries, inventory: known }));
    }
    const markerState = await marker?.read();
    const isOrphaning = markerState === "orphaned" || run.object.metadata.finalizers?.includes("orphan");
    if (isOrphaning || asksToAbandon(run.object)) {
      await this.#spareAll();
      // The garbage collector has yet to get to it, or never will.
      return isOrphaning ? marker?.delete() : marker?.release();
    }
    const { inventory } = run.record.known();
    const wayOut = `To let the resource go and leave its children, run: ${abandonCommand(run)}`;
    if (!inventory) {
      if (!marker || markerState === "absent") return;
      if (markerState === "anothers") return marker.release();
      return run.notReady(
        "RecordLost",
        `The record of its children is lost. Restore it, or delete them by hand. ${wayOut}`,
      );
    }
    try {
      const mayBeOrphaning = isMissing(markerState);
      await this.#deleteListed({ is: "finalize", cascades: inventory.cascades ?? [], mayBeOrphaning }, wayOut);
      const mayBeHeld = markerState === "owned" || markerState === "anothers";
      if (mayBeHeld && !this.#needsMarker()) await this.#releaseMarker();
    } catch (cause) {
      const message = `${explainError(cause)}. ${wayOut}`;
      const waiting = findCause<Waiting>(cause, "Waiting");
      if (!waiting) throw coveringCause(new Error(message, { cause }));
      run.notReady(waiting.reason, message);
    }
  }

  /** A child at home may be what keeps a second cluster within reach, so it goes last. */
  async #deleteListed(occasion: Occasion, wayOut: string): Promise<void> {
    const { run } = this;
    if (this.#remote) await removeRemoteChildren(run, this.#remote, occasion, () => true);
    const [left] = this.#secondClusters();
    if (left === undefined) return new Removal(this.#home, occasion).remove(Object.keys(this.#home.listed.all));
    const why = this.#remote ? "are being deleted" : "cannot be deleted, as the controller no longer declares remote";
    run.notReady("ChildTerminating", `Its children in a second cluster ${why}. ${wayOut}`);
  }

  #needsMarker(): boolean {
    const clusters = Object.entries(this.run.record.known().inventory?.clusters ?? {});
    return clusters.some(([id, { children }]) =>
      Object.keys(children).some((key) => id !== HOME || !this.#home.isReferenced(key)),
    );
  }

  async #releaseMarker(): Promise<void> {
    const { run, marker, marked } = this.#parts;
    marked.delete(run.applied);
    this.#marking = undefined;
    await marker?.release();
  }

  #secondClusters(): string[] {
    return Object.keys(this.run.record.known().inventory?.clusters ?? {}).filter((id) => id !== HOME);
  }

  async #spareAll(): Promise<void> {
    const { record, log } = this.#parts.run;
    const children = describeInventory(record.known().inventory);
    if (children.length > 0) {
      log.info("The resource goes without deleting its children", { children: children.join(", ") });
    }
    for (const id of this.#secondClusters()) await this.#remote?.drop(id);
    await record.change((entries) => (entries.inventory ? { ...entries, inventory: { clusters: {} } } : entries));
  }

  async #recordCascades(asked: readonly string[]): Promise<void> {
    const { record } = this.#parts.run;
    const { inventory } = record.known();
    if (!inventory || jsonEqual(inventory.cascades ?? [], asked)) return;
    const cascades = asked.length > 0 ? asked : undefined;
    await record.change((entries) => ({
      ...entries,
      inventory: entries.inventory && { ...entries.inventory, cascades },
    }));
  }

  readonly mark = (): Promise<void> | undefined => {
    const { run, marker, marked } = this.#parts;
    if (!marker || marked.has(run.applied)) return undefined;
    this.#marking ??= marker.read().then(async (state) => {
      if (!isMissing(state)) this.#reportIfRecordLost();
      if (isMissing(state) || state === "released") await marker.write();
      marked.add(run.applied);
    });
    return this.#marking;
  };

  /** For any sign that an earlier run has listed children. */
  #reportIfRecordLost(): void {
    if (!this.#parts.marker || this.#hadInventory || this.#hasReportedLoss) return;
    this.#hasReportedLoss = true;
    const message = "The record of its children was lost. Any that it no longer applies must be deleted by hand.";
    this.run.log.warn(message);
    this.run.warn("RecordLost", message);
  }

  /** Code that catches a failure must neither leave the resource ready, nor lose the next run. */
  async tracked<T>(work: () => Promise<T>): Promise<T> {
    const { run } = this.#parts;
    run.scope.assertLive();
    this.#onTheirWay++;
    try {
      return await work();
    } catch (error) {
      this.#failures.push(error);
      run.notReady(findCause<Waiting>(error, "Waiting")?.reason ?? "ReconcileFailed", explainError(error));
      const retryMs = findCause(error, "Superseded") ? RETRY_SUPERSEDED_MS : undefined;
      const delayMs = findCause<Postponed>(error, "Postponed")?.delayMs ?? retryMs;
      if (delayMs !== undefined) run.runAgainAfter(delayMs);
      throw error;
    } finally {
      this.#onTheirWay--;
    }
  }
}
