// One run's `apply`, `keep` and `prune`, for the children that an owner reference can reach.
// Promise: `prune` never deletes a child that this run wants. An apply that failed or is still on its way may be of
// any child, so `prune` is then refused.
import type { MaybePromise } from "../../core/async.js";
import { TerminalError } from "../../core/errors.js";
import { type Kind, kindId, type ObjectId, objectId, type ObjectInit, sameKind } from "../../resource/kind.js";
import { Job, Secret, StatefulSet } from "../../resource/kinds.generated.js";
import { controllerReference, describe, type ObjectRef, type StoredObject } from "../../resource/metadata.js";
import type { ChildOptions } from "../define/context-types.js";
import type { AppliedChildren } from "./applied-children.js";
import { applyAsChild } from "./apply-as-child.js";
import { recordFinishedJobs } from "./finished-jobs.js";
import { generateSecret } from "./generated-secret.js";
import { forgetChildren } from "./remove-from-record.js";
import { marksOf, ownershipOf } from "./child-owner.js";
import type { Child, Parent } from "./run-for-children.js";
import { pruneKind } from "./prune.js";
import { CLAIM_TOO_SMALL, findSmallClaim } from "./recreate/claims.js";
import { continueReplacements } from "./recreate/recreate.js";
import type { StoredSet } from "./recreate/stateful-set.js";
import { readopt } from "./readopt.js";

const CLAIM_POLL_MS = 10_000;
const PRUNE_RETRY_MS = 500;
const CLAIM = { apiVersion: "v1", kind: "PersistentVolumeClaim" };

/** What the children with an owner reference need of their run. */
export interface DeclaringParent extends Parent {
  readonly applied: AppliedChildren;
  /** Checks that the kind is declared, and fills in the resource's own namespace. */
  locate(list: "owns", kind: Kind, ref: string | ObjectRef): ObjectRef;
}

export function appliedTwice(kind: Pick<Kind, "kind">, ref: ObjectRef): TerminalError {
  return new TerminalError(`${describe(kind, ref)} was applied twice in one run. Give each child its own name.`);
}

export class Children {
  readonly #parent: DeclaringParent;
  /** Those that were applied or kept. */
  readonly #wanted = new Set<ObjectId>();
  readonly #appliedInThisRun = new Set<ObjectId>();
  readonly #keptOrphans: Pick<Child, "kind" | "ref">[] = [];
  readonly #recreatableSets: StoredSet[] = [];
  readonly #generated: string[] = [];
  #appliesOnTheirWay = 0;
  #hasFailedApply = false;

  constructor(parent: DeclaringParent) {
    this.#parent = parent;
  }

  async apply(kind: Kind, given: ObjectInit, options: ChildOptions = {}): Promise<StoredObject> {
    this.#appliesOnTheirWay++;
    try {
      const child = await this.#apply(kind, given, options);
      if (options.recreate === "orphan") this.#recreatableSets.push(child as StoredSet);
      return child;
    } catch (error) {
      this.#hasFailedApply = true;
      throw error;
    } finally {
      this.#appliesOnTheirWay--;
    }
  }

  /** If `check` throws, that counts as an apply that failed. */
  beforeApply<T>(check: () => T): T {
    try {
      return check();
    } catch (error) {
      this.#hasFailedApply = true;
      throw error;
    }
  }

  keep(kind: Kind, given: string | ObjectRef): void {
    const { ref } = this.#want(kind, given);
    const cache = this.#parent.cluster.cache(kind);
    const child = cache.peek(ref);
    this.#parent.dependOn(kind, ref, child);
    // After a restore, it has the label of another bucket.
    const mayBeOrphan = child ? ownershipOf(child, this.#parent.owner) === "orphan" : cache.isPartial;
    if (mayBeOrphan) this.#keptOrphans.push({ kind, ref });
  }

  async generateSecret(given: string | ObjectRef, key: string, make: () => MaybePromise<string>): Promise<string> {
    this.keep(Secret, given);
    const value = await generateSecret(this.#parent, this.#want(Secret, given), key, make);
    this.#generated.push(value);
    return value;
  }

  /** What `generateSecret` has given in this run. */
  get generated(): readonly string[] {
    return this.#generated;
  }

  /** What is left when the user's code has returned. `keep` cannot wait for a write, and that code may grow claims. */
  async finish(): Promise<void> {
    for (const { kind, ref } of this.#keptOrphans) await readopt(this.#parent, kind, ref);
    const wantsAJob = [...this.#wanted].some((id) => id.startsWith(`${kindId(Job)} `));
    await this.continueRecorded(wantsAJob ? this.#wanted : undefined);
    for (const set of this.#recreatableSets) await this.#checkClaims(set);
  }

  /** What earlier runs began. It goes on even if the user's code has thrown, though it is then unknown what that wanted. */
  async continueRecorded(wanted?: ReadonlySet<ObjectId>): Promise<void> {
    if (this.#appliesOnTheirWay > 0) return;
    await continueReplacements(this.#parent, this.#hasFailedApply);
    await recordFinishedJobs(this.#parent, wanted);
  }

  async prune(options: { readonly persistentVolumeClaims?: boolean | undefined } = {}): Promise<void> {
    if (this.#appliesOnTheirWay > 0 || this.#hasFailedApply) {
      throw new Error("prune was refused, because an apply in this run failed or has not been awaited.");
    }
    const parent = this.#parent;
    // A StatefulSet's pods would outlive it until it has adopted them, so its replacement ends first.
    const replaced = Object.keys(parent.record.known().replacements ?? {}) as ObjectId[];
    const postponed = replaced.filter((id) => !this.#wanted.has(id) && id.startsWith(kindId(StatefulSet)));
    if (postponed.length > 0) parent.runAgainAfter(PRUNE_RETRY_MS);
    const spared = new Set([...this.#wanted, ...postponed]);
    for (const kind of parent.definition.owns) {
      if (options.persistentVolumeClaims || !sameKind(kind, CLAIM)) await pruneKind(parent, kind, spared);
    }
    await forgetChildren(parent, (id) => !spared.has(id));
  }

  async #checkClaims(set: StoredSet): Promise<void> {
    const parent = this.#parent;
    const id = objectId(set, set.metadata);
    if (parent.applied.claimsFit(id, set)) return;
    const problem = await findSmallClaim(parent.cluster.client, set);
    if (!problem) return parent.applied.foundClaimsFit(id, set);
    parent.notReady(CLAIM_TOO_SMALL, problem);
    parent.warn(CLAIM_TOO_SMALL, problem);
    parent.runAgainAfter(CLAIM_POLL_MS);
  }

  #apply(kind: Kind, given: ObjectInit, options: ChildOptions): Promise<StoredObject> {
    const { object: resource, owner } = this.#parent;
    const name = given.metadata?.name ?? resource.metadata.name;
    const child = this.#want(kind, { name, namespace: given.metadata?.namespace });
    if (owner.namespace !== undefined && child.ref.namespace !== owner.namespace) {
      const problem = `${describe(resource, resource.metadata)} cannot own ${describe(kind, child.ref)} in another namespace`;
      throw new TerminalError(`${problem}. To allow that, list { of: ${kind.kind}, anyNamespace: true } in owns.`);
    }
    if (this.#appliedInThisRun.has(child.id)) throw appliedTwice(kind, child.ref);
    this.#appliedInThisRun.add(child.id);
    const marks = { annotations: marksOf(owner), reference: controllerReference(resource) };
    return applyAsChild(this.#parent, child, marks, given, options);
  }

  #want(kind: Kind, given: string | ObjectRef): Child {
    const ref = this.#parent.locate("owns", kind, given);
    const id = objectId(kind, ref);
    this.#wanted.add(id);
    return { kind, ref, id };
  }
}
