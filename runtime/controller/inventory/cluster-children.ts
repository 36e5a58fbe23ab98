// One run's listed children in one cluster: which it wants, and applying one.
// Promise: the record lists a child before its first apply, so no crash leaves one that nothing knows of.
import type { DeleteOptions } from "../../client/options.js";
import { getOrCreate } from "../../core/collections.js";
import { TerminalError } from "../../core/errors.js";
import { groupOf, type Kind, type ObjectInit, objectId, sameKind } from "../../resource/kind.js";
import { Job } from "../../resource/kinds.generated.js";
import { controllerReference, describe, type ObjectRef, type StoredObject } from "../../resource/metadata.js";
import { applyAsChild } from "../children/apply-as-child.js";
import {
  childKeyOf,
  isInventoried,
  marksOf,
  OWNED_AS,
  OWNER,
  type OwnerIdentity,
  type OwnerMarks,
  ownershipOf,
} from "../children/child-owner.js";
import { appliedTwice } from "../children/children.js";
import { recordIfFinished, type StoredJob } from "../children/finished-jobs.js";
import { continueReplacements } from "../children/recreate/recreate.js";
import { assertResourceUnchanged, deleting, readResource } from "../children/resource-unchanged.js";
import type { Child, Parent } from "../children/run-for-children.js";
import type { ChildOptions } from "../define/context-types.js";
import { HOME, parseChildKey } from "../records/inventory.js";
import { Account } from "./account.js";
import type { InventoryRun, Target, Watch } from "./contract.js";
import { ListedChildren, type Listing } from "./listed-children.js";
import { CRD, groupKindOf, NAMESPACE } from "./stages.js";

/** One child, and how it is applied. */
export interface Placement extends Omit<Listing, "version"> {
  readonly kind: Kind;
  readonly ref: ObjectRef;
}

export interface ClusterParts {
  readonly run: InventoryRun;
  /** Its key in the inventory. */
  readonly id: string;
  readonly target: Target;
  readonly owner: OwnerIdentity;
  /** Awaited before a child is listed or applied. */
  readonly beforeListed?: () => Promise<void> | undefined;
  /** Hears of a child with an owner reference that an earlier apply has made. */
  readonly foundReferenced?: () => void;
  /** Awaited between the record's write and the apply of a child that has no owner reference. */
  readonly beforeUnreferenced: () => Promise<void> | undefined;
}

export class ClusterChildren {
  readonly run: InventoryRun;
  readonly target: Target;
  readonly owner: OwnerIdentity;
  readonly listed: ListedChildren;
  readonly #parts: ClusterParts;
  /** By each child's key. */
  readonly #wanted = new Map<string, "applied" | "kept">();
  /** The keys of the Namespaces and CRDs that would take a wanted child with them. */
  readonly #needed = new Set<string>();
  readonly #accounts = new Map<string, Account>();

  constructor(parts: ClusterParts) {
    this.run = parts.run;
    this.target = parts.target;
    this.owner = parts.owner;
    this.listed = new ListedChildren(parts.run.record, parts.id);
    this.#parts = parts;
  }

  want(kind: Pick<Kind, "apiVersion" | "kind"> & { plural?: string }, ref: ObjectRef, how: "applied" | "kept"): void {
    const key = childKeyOf(kind, ref);
    if (ref.namespace) this.#needed.add(`${NAMESPACE}//${ref.namespace}`);
    if (kind.plural) this.#needed.add(`${CRD}//${kind.plural}.${groupOf(kind)}`);
    if (!this.hasApplied(key)) this.#wanted.set(key, how);
    else if (how === "applied") throw appliedTwice(kind, ref);
  }

  hasApplied(key: string): boolean {
    return this.#wanted.get(key) === "applied";
  }

  /** The keys of the listed children that this run has not asked for, and that hold none that it has. */
  unwanted(): string[] {
    return Object.keys(this.listed.all).filter((key) => !this.#wanted.has(key) && !this.#needed.has(key));
  }

  refsOf(kind: Kind): ObjectRef[] {
    const keys = Object.keys(this.listed.all).filter((key) => groupKindOf(key) === `${groupOf(kind)}/${kind.kind}`);
    return keys.map(parseChildKey).map(({ name, namespace }) => ({ name, namespace }));
  }

  /** Whether the garbage collector deletes it with the resource. It must not take a Namespace or a CRD that others use. */
  isReferenced(key: string): boolean {
    const { id, owner } = this.#parts;
    if (id !== HOME || [NAMESPACE, CRD].includes(groupKindOf(key))) return false;
    return owner.namespace === undefined || owner.namespace === parseChildKey(key).namespace;
  }

  holdsResource(key: string): boolean {
    return this.#parts.id === HOME && key === `${NAMESPACE}//${this.#parts.owner.namespace}`;
  }

  /** Being listed is half of the proof that an object is ours to delete. This is the other half. */
  isOurs(object: StoredObject): boolean {
    return isInventoried(object) && ownershipOf(object, this.#parts.owner) === "child";
  }

  account(id: string): Account {
    return getOrCreate(this.#accounts, id, () => new Account(this.target.client, id));
  }

  writerFor({ account }: Pick<Listing, "account">): Target["client"] {
    return account === undefined ? this.target.client : this.account(account).client;
  }

  /** The rights are checked first, so that no account can make the operator watch what it may not read. */
  async open({ kind, ref, account }: Placement): Promise<Watch> {
    if (account !== undefined) await this.account(account).assertMayRead(kind, ref);
    const watch = await this.target.watch(kind, ref.namespace);
    const found = watch.cache.peek(ref);
    if (found && this.isReferenced(childKeyOf(kind, ref)) && this.isOurs(found)) this.#parts.foundReferenced?.();
    return watch;
  }

  async list({ kind, ref, account, declared }: Placement): Promise<void> {
    const key = childKeyOf(kind, ref);
    await this.#parts.beforeListed?.();
    await this.listed.add(key, { version: kind.apiVersion.split("/").at(-1) ?? "", account, declared });
    if (!this.isReferenced(key)) await this.#parts.beforeUnreferenced();
  }

  /** `watch` is what `open` gave. */
  async apply(placement: Placement, watch: Watch, given: ObjectInit, options: ChildOptions): Promise<StoredObject> {
    const { kind, ref } = placement;
    if (options.recreate === "orphan") {
      const why = "in between, nothing could own its pods. Give it a new name, and move the data";
      throw new TerminalError(`${describe(kind, ref)} cannot be recreated out of its resource's namespace: ${why}.`);
    }
    await this.list(placement);
    const parent = this.#parentFor(placement, watch);
    const child = { kind, ref, id: objectId(kind, ref) };
    const applied = await applyAsChild(parent, child, this.#marksFor(placement), given, options);
    // A Job that has been removed has no version.
    if (sameKind(kind, Job) && applied.metadata.resourceVersion) {
      await continueReplacements(parent, false);
      await recordIfFinished(parent, [applied as StoredJob]);
    }
    return applied;
  }

  /** For the user's own delete of a child of a declared kind. */
  async delete(kind: Kind, ref: ObjectRef, options: DeleteOptions): Promise<boolean> {
    const { run, target } = this;
    const live = await target.client.get(kind, ref, { signal: options.signal });
    if (live && !this.isOurs(live)) {
      throw new TerminalError(`Will not delete ${describe(kind, ref)}: it is no child of this ${run.object.kind}.`);
    }
    if (live && !run.object.metadata.deletionTimestamp) {
      assertResourceUnchanged(run, await readResource(run), deleting(kind, live));
    }
    const { uid = live?.metadata.uid, resourceVersion } = options.preconditions ?? {};
    const preconditions = { uid, resourceVersion };
    const existed = live !== undefined && (await target.client.delete(kind, ref, { ...options, preconditions }));
    if (!options.dryRun) await this.listed.recordOf(childKeyOf(kind, ref)).change(() => ({}));
    return existed;
  }

  #marksFor({ kind, ref, account }: Placement): OwnerMarks {
    const { owner, run } = this.#parts;
    const key = childKeyOf(kind, ref);
    const annotations = { ...marksOf(owner), [OWNED_AS]: key };
    if (!this.isReferenced(key)) return { annotations: { ...annotations, [OWNER]: owner.mark }, reference: undefined };
    // To block its owner's deletion, an account would need a right to the resource.
    const blockOwnerDeletion = account === undefined || undefined;
    return { annotations, reference: { ...controllerReference(run.object), blockOwnerDeletion } };
  }

  /** The run, as the code for children sees it while it works on this one. */
  #parentFor(placement: Placement, { cache, watched }: Watch): Parent {
    const { run, owner } = this.#parts;
    const { kind, ref } = placement;
    const inWatch = <C extends Pick<Child, "id">>(child: C): C => ({ ...child, id: watched.idOf(ref) });
    return {
      definition: { ...run.definition, owns: [kind] },
      object: run.object,
      get objectAsWritten() {
        return run.objectAsWritten;
      },
      owner,
      cluster: { client: this.writerFor(placement), resources: run.cluster.resources, cache: () => cache },
      resourceClient: run.resourceClient,
      applied: {
        has: (child) => run.applied.has(inWatch(child)),
        compare: (child, desired, current) => run.applied.compare(inWatch(child), desired, current),
        remember: (child, desired, answer) => run.applied.remember(inWatch(child), desired, answer),
      },
      record: this.listed.recordOf(childKeyOf(kind, ref)),
      postponedSteps: run.postponedSteps,
      dependOn: (_kind, read, current) => run.dependencies.read(watched, read, current),
      wroteChild: (child, write) => run.wroteChild(inWatch(child), write),
      warn: (reason, message) => run.warn(reason, message),
      notReady: (reason, message) => run.notReady(reason, message),
      runAgainAfter: (delayMs) => run.runAgainAfter(delayMs),
    };
  }
}
