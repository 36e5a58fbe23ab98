// Deletes listed children, for `prune` and after `finalize`.
// Promise: an object goes only if the record lists it, and the server's own copy says that it is this resource's.
// Promise: its entry stays until it has gone or is another's. It has gone with its CRD, and not with a failed read.
import { getOrCreate } from "../../core/collections.js";
import { coveringCause, explainError } from "../../core/errors.js";
import { digest, own } from "../../core/json.js";
import { isConflict, isForbidden } from "../../core/predicates.js";
import type { Kind } from "../../resource/kind.js";
import type { StoredObject } from "../../resource/metadata.js";
import { assertResourceUnchanged, deleting, readResource } from "../children/resource-unchanged.js";
import { MAX_ATTEMPTS } from "../children/run-for-children.js";
import { Superseded, Waiting } from "../define/early-exits.js";
import { asksToForget, forgetCommand } from "../records/annotations.js";
import { describeChildKey, type ListedChild, parseChildKey } from "../records/inventory.js";
import type { ClusterChildren } from "./cluster-children.js";
import { findUnservedCrd, useOfCrd, useOfNamespace } from "./in-use.js";
import { errorFor, type Failure, isInterruption, sideBySide } from "./side-by-side.js";
import { CRD, groupKindOf, inDeletionStages, NAMESPACE } from "./stages.js";

const UNWATCHED_POLL_MS = 5000;
/** These can stay for a while though they have no finalizer. */
const SLOW_TO_GO = [CRD, NAMESPACE, "/Pod"];

/**
 * - `cascades` holds the kinds that may go with all that is in them.
 * - `mayBeOrphaning` says that no marker tells how the resource was deleted.
 */
export type Occasion =
  | { readonly is: "prune" }
  | { readonly is: "finalize"; readonly cascades: readonly string[]; readonly mayBeOrphaning: boolean };

export class Removal {
  readonly #children: ClusterChildren;
  readonly #occasion: Occasion;
  readonly #kinds = new Map<string, Promise<Kind | undefined>>();
  readonly #over: string[] = [];
  readonly #held: string[] = [];

  constructor(children: ClusterChildren, occasion: Occasion) {
    this.#children = children;
    this.#occasion = occasion;
  }

  /** It notes that the resource is not ready, if a child that is still there holds anything up. */
  async remove(keys: readonly string[]): Promise<void> {
    const { run, listed } = this.#children;
    const isPrune = this.#occasion.is === "prune";
    const stages = inDeletionStages(keys);
    try {
      for (const stage of stages) {
        if (isPrune) await readResource(run);
        this.#settle(await sideBySide(stage, (key) => this.#removeOne(key)));
        const [held] = this.#held;
        if (held === undefined) continue;
        if (!isPrune || stage !== stages.at(-1)) {
          run.notReady("ChildTerminating", `${describeChildKey(held)} is being deleted`);
        }
        return;
      }
    } finally {
      await listed.forget(this.#over);
    }
  }

  #settle(failures: readonly Failure<string>[]): void {
    if (failures.length === 0) return;
    const { run } = this.#children;
    const keys = failures.map(({ item }) => item);
    const token = digest(keys, 8);
    if (asksToForget(run.object, token)) {
      run.log.warn("Children that could not be deleted are forgotten", {
        children: keys.map(describeChildKey).join(", "),
      });
      return void this.#over.push(...keys);
    }
    const cause = errorFor(failures);
    const problem = `Cannot delete ${describeChildKey(keys[0] ?? "")}: ${explainError(cause)}`;
    throw coveringCause(new Error(`${problem}. To leave it and go on, run: ${forgetCommand(run, token)}`, { cause }));
  }

  async #removeOne(key: string): Promise<void> {
    const listed = own(this.#children.listed.all, key);
    if (!listed) return;
    try {
      const kind = await this.#kindOf(key, listed);
      const isHeld =
        kind && (await this.#delete(kind, key, listed)) === "held" && (await this.#isStillThere(kind, key));
      (isHeld ? this.#held : this.#over).push(key);
    } catch (error) {
      // The garbage collector needs no rights.
      const isCollected = this.#occasion.is === "finalize" && isForbidden(error) && this.#children.isReferenced(key);
      if (!isCollected) throw error;
      this.#over.push(key);
    }
  }

  #kindOf(key: string, { version }: ListedChild): Promise<Kind | undefined> {
    const { target } = this.#children;
    const { group, kind } = parseChildKey(key);
    const find = async (): Promise<Kind | undefined> => {
      const apiVersion = group ? `${group}/${version}` : version;
      const served = (await target.findKind(apiVersion, kind)) ?? (await target.findAnyVersion(group, kind));
      const crd = served ? undefined : await findUnservedCrd(target, group, kind);
      if (crd) throw new Error(`the CRD ${crd} serves no version, and may still store it`);
      return served;
    };
    return getOrCreate(this.#kinds, groupKindOf(key), find);
  }

  async #delete(kind: Kind, key: string, listed: ListedChild): Promise<"over" | "held"> {
    const children = this.#children;
    const { run, target } = children;
    const ref = parseChildKey(key);
    // The CRD has been made again with another scope.
    if ((kind.scope === "Namespaced") !== (ref.namespace !== undefined)) return "over";
    for (let attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
      const live = await target.client.get(kind, ref);
      if (!live || !children.isOurs(live) || (await this.#mustStay(key, listed, live))) return "over";
      const { uid, resourceVersion, deletionTimestamp, finalizers = [] } = live.metadata;
      if (deletionTimestamp) return "held";
      if (this.#occasion.is === "prune") {
        assertResourceUnchanged(run, run.cluster.resources.peek(run.object.metadata), deleting(kind, live));
      }
      if (this.#occasion.is === "finalize" && this.#occasion.mayBeOrphaning && !children.isReferenced(key)) {
        if (!(await this.#isStillThere(kind, key))) return "over";
        const why = "the resource's marker is gone, so its delete may have been one with --cascade=orphan";
        throw new Waiting("MarkerLost", `${why}. Delete it by hand if it should go`);
      }
      try {
        await children.writerFor(listed).delete(kind, ref, { preconditions: { uid, resourceVersion } });
        return finalizers.length > 0 || SLOW_TO_GO.includes(groupKindOf(key)) ? "held" : "over";
      } catch (error) {
        if (!isConflict(error)) throw error;
      }
    }
    throw new Superseded(`${describeChildKey(key)} kept changing while it was being deleted`);
  }

  /** A Namespace or a CRD goes with its resource only if it takes nothing with it, or the code has asked for that. */
  async #mustStay(key: string, { declared }: ListedChild, live: StoredObject): Promise<boolean> {
    const { run, target } = this.#children;
    const groupKind = groupKindOf(key);
    // It cannot go before the resource that is in it.
    if (this.#children.holdsResource(key)) return true;
    if (this.#occasion.is === "prune" || declared || live.metadata.deletionTimestamp) return false;
    if (![CRD, NAMESPACE].includes(groupKind) || this.#occasion.cascades.includes(groupKind)) return false;
    const use = await (groupKind === CRD ? useOfCrd : useOfNamespace)(target, live);
    if (use === "unused") return false;
    const why = use === "used" ? "other objects would go with it" : "it is not known what would go with it";
    const message = `${describeChildKey(key)} was not deleted, because ${why}. Delete it by hand when nobody needs it.`;
    run.log.warn(message);
    run.warn("ChildKept", message);
    return true;
  }

  /** If so, the resource runs again when it has gone. */
  async #isStillThere(kind: Kind, key: string): Promise<boolean> {
    const { run, target } = this.#children;
    const { name, namespace } = parseChildKey(key);
    const ref = { name, namespace };
    const watch = await target.watch(kind, namespace).catch((error: unknown) => {
      if (isInterruption(error)) throw error;
    });
    if (!watch) {
      run.runAgainAfter(UNWATCHED_POLL_MS);
      return true;
    }
    run.dependencies.read(watch.watched, ref, watch.cache.peek(ref));
    return (await watch.cache.load(ref)) !== undefined;
  }
}
