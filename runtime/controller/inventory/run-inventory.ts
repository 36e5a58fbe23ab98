// One run's `applyAll` and listed children, their `prune`, and the deletes that follow `finalize`.
// Promise: a child goes only if the run is known not to want it. After an apply that did not finish, that is unknown.
import type { DeleteOptions } from "../../client/options.js";
import { coveringCause, explainError, findCause } from "../../core/errors.js";
import { jsonEqual, own } from "../../core/json.js";
import { type Kind, kindId, type ObjectInit } from "../../resource/kind.js";
import type { ObjectRef, StoredObject } from "../../resource/metadata.js";
import type { ChildOptions } from "../define/context-types.js";
import type { ApplyAllOptions, DynamicKinds, PruneOptions, Rights } from "../define/dynamic-kinds.js";
import type { Postponed, Waiting } from "../define/early-exits.js";
import { abandonCommand, asksToAbandon } from "../records/annotations.js";
import { describeInventory, HOME } from "../records/inventory.js";
import { accountIn } from "./account.js";
import { ApplyAll } from "./apply-all.js";
import { ClusterChildren } from "./cluster-children.js";
import type { InventoryRun, RunInventory, Target } from "./contract.js";
import { readManifests } from "./manifests.js";
import type { OrphanMarker } from "./orphan-marker.js";
import { Removal } from "./remove-children.js";
import { CLAIM, CRD, groupKindOf, NAMESPACE } from "./stages.js";

const RETRY_SUPERSEDED_MS = 1000;

export interface InventoryParts {
  readonly run: InventoryRun;
  readonly home: Target;
  /** Undefined for a run that stores nothing. */
  readonly marker: OrphanMarker | undefined;
  /** The resources that are known to have their marker, by an object that lasts as long as the memory of each. */
  readonly marked: WeakSet<object>;
}

export class Inventory implements RunInventory {
  readonly #parts: InventoryParts;
  readonly #home: ClusterChildren;
  readonly #hadInventory: boolean;
  /** By `kindId`. */
  readonly #kinds = new Map<string, Kind>();
  readonly #failures: unknown[] = [];
  #onTheirWay = 0;
  #marking: Promise<void> | undefined;

  constructor(parts: InventoryParts) {
    const { run, home: target } = parts;
    this.#parts = parts;
    this.#hadInventory = run.record.known().inventory !== undefined;
    this.#home = new ClusterChildren({ run, id: HOME, target, owner: run.owner, beforeUnreferenced: this.#mark });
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
    return this.#tracked(async () => this.#home.apply(placement, await this.#home.open(placement), given, options));
  }

  applyAll(objects: unknown, options: Rights & ApplyAllOptions): Promise<StoredObject[]> {
    return this.#tracked(async () => {
      const { definition, object } = this.#parts.run;
      const bounds = definition.dynamicKinds as DynamicKinds;
      const account = accountIn(options, object, bounds);
      const applied = await new ApplyAll(this.#home, account, options).run(readManifests(objects, bounds));
      for (const { kind } of applied) this.#kinds.set(kindId(kind), kind);
      return applied.map((it) => it.object);
    });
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
    const mayGo = (children: ClusterChildren, key: string): boolean => {
      const groupKind = groupKindOf(key);
      if (groupKind === CLAIM) return options.persistentVolumeClaims === true;
      const isSpared = [CRD, NAMESPACE].includes(groupKind) && !cascades.includes(groupKind);
      return !isSpared || own(children.listed.all, key)?.declared === true;
    };
    const pruneIn = (children: ClusterChildren): Promise<void> =>
      new Removal(children, { is: "prune" }).remove(children.unwanted().filter((key) => mayGo(children, key)));
    await this.#tracked(() => pruneIn(this.#home));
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
      return isOrphaning ? marker?.delete() : undefined;
    }
    const { inventory } = run.record.known();
    const wayOut = `To let the resource go and leave its children, run: ${abandonCommand(run)}`;
    if (!inventory) {
      if (markerState !== "owned") return;
      return run.notReady(
        "RecordLost",
        `The record of its children is lost. Restore it, or delete them by hand. ${wayOut}`,
      );
    }
    try {
      const occasion = { is: "finalize", cascades: inventory.cascades ?? [] } as const;
      await new Removal(this.#home, occasion).remove(Object.keys(this.#home.listed.all));
    } catch (cause) {
      throw coveringCause(new Error(`${explainError(cause)}. ${wayOut}`, { cause }));
    }
  }

  async #spareAll(): Promise<void> {
    const { record, log } = this.#parts.run;
    const children = describeInventory(record.known().inventory);
    if (children.length > 0) {
      log.info("The resource goes without deleting its children", { children: children.join(", ") });
    }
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

  readonly #mark = (): Promise<void> | undefined => {
    const { run, marker, marked } = this.#parts;
    if (!marker || marked.has(run.applied)) return undefined;
    this.#marking ??= marker.read().then(async (state) => {
      if (state === "absent") await marker.write();
      else if (!this.#hadInventory) {
        const message = "The record of its children was lost. Any that it no longer applies must be deleted by hand.";
        run.log.warn(message);
        run.warn("RecordLost", message);
      }
      marked.add(run.applied);
    });
    return this.#marking;
  };

  /** Code that catches a failure must neither leave the resource ready, nor lose the next run. */
  async #tracked<T>(work: () => Promise<T>): Promise<T> {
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
