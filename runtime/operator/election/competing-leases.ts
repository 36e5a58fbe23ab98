// What one candidate knows of the Leases that decide whether it may lead.
import type { Client } from "../../client/client.js";
import type { RequestOptions } from "../../client/transport/requester.js";
import { isForbidden } from "../../core/predicates.js";
import { Lease } from "../../resource/kinds.generated.js";
import { keyOf, type ObjectRef } from "../../resource/metadata.js";
import {
  type Claim,
  competes,
  hasBeenUnscoped,
  hasOneHolder,
  replicaLeaseName,
  secondLeaseName,
  SHARED_IDENTITY,
  type StoredLease,
} from "./claim.js";
import { isMadeAgain, type Seen, SeenLeases } from "./seen-leases.js";

/** A Lease to write. `lease` is undefined if it does not exist. */
export interface Target {
  readonly ref: ObjectRef;
  readonly lease: StoredLease | undefined;
}

const holderOf = ({ lease }: Seen): string => lease.spec?.holderIdentity ?? "";

export class CompetingLeases {
  readonly #client: Client;
  readonly #claim: Claim;
  readonly #namespace: string;
  readonly #identity: string;
  readonly #takenOver: ObjectRef | undefined;
  readonly #seen = new SeenLeases();
  #canList = true;

  constructor(client: Client, claim: Claim, namespace: string, identity: string) {
    this.#client = client;
    this.#claim = claim;
    this.#namespace = namespace;
    this.#identity = identity;
    this.#takenOver = claim.takenOver && { ...claim.takenOver, namespace: claim.takenOver.namespace ?? namespace };
  }

  /** A list with no version is read from etcd. So of two candidates that each write and then look, one sees the other. */
  async look(options: RequestOptions): Promise<void> {
    const [ours, takenOver] = await Promise.all([
      this.#list(options),
      this.#takenOver && this.#client.get(Lease, this.#takenOver, options),
    ]);
    this.#seen.observe(takenOver ? [...ours, takenOver] : ours, this.#client.clock.elapsedMs());
  }

  /** Those of others whose term may still run, the one that ends last first. */
  get leaders(): Seen[] {
    return this.#heldByOthers.filter((it) => this.#isLive(it)).sort((a, b) => b.heldUntilMs - a.heldUntilMs);
  }

  /** Those whose holders have stopped renewing them. */
  get expired(): StoredLease[] {
    return this.#heldByOthers.filter((it) => !this.#isLive(it) && !it.isDeleted).map(({ lease }) => lease);
  }

  /** Those that exist, and could be the Lease of a leader of our resources. */
  get competing(): StoredLease[] {
    return this.#competing.filter(({ isDeleted }) => !isDeleted).map(({ lease }) => lease);
  }

  /** The Lease to lead by. Only call it while there are no `leaders`. */
  get own(): Target {
    if (this.#claim.scope.buckets !== undefined) return this.#replicaLease;
    const first = this.#target({ name: this.#claim.leaseName, namespace: this.#namespace });
    const seen = this.#find(first.ref);
    const isOthers = seen !== undefined && this.#isLive(seen) && holderOf(seen) !== this.#identity;
    return isOthers && this.#canList ? this.#target({ ...first.ref, name: secondLeaseName(this.#claim) }) : first;
  }

  /** The Leases of programs that know nothing of scopes, and would lead beside us if those were vacant. */
  get toShare(): Target[] {
    const refs = [
      ...this.competing.filter(hasBeenUnscoped).map(({ metadata }) => metadata),
      ...(this.#takenOver ? [this.#takenOver] : []),
      ...this.#unusedName,
    ];
    const byKey = new Map(refs.map((ref) => [keyOf(ref), ref]));
    byKey.delete(keyOf(this.own.ref));
    return [...byKey.values()].map((ref) => this.#target(ref));
  }

  /** Whether it has been deleted, and its holder has not made it again. */
  hasGone(lease: StoredLease): boolean {
    const { lease: now } = this.#target(lease.metadata);
    return !now || (now.metadata.uid !== lease.metadata.uid && !isMadeAgain(lease, now));
  }

  /** The one that this process holds already, or else the first that is free. So there are no more than replicas. */
  get #replicaLease(): Target {
    const refAt = (index: number): ObjectRef => ({
      name: replicaLeaseName(this.#claim, index),
      namespace: this.#namespace,
    });
    const refs = Array.from({ length: this.#seen.all.length + 1 }, (_, index) => refAt(index));
    const holdersOf = (ref: ObjectRef): string[] =>
      this.#seen.all.filter((it) => keyOf(it.lease.metadata) === keyOf(ref) && this.#isLive(it)).map(holderOf);
    const free = refs.filter((ref) => holdersOf(ref).every((holder) => holder === this.#identity));
    return this.#target(free.find((ref) => holdersOf(ref).length > 0) ?? free[0] ?? refAt(refs.length));
  }

  /** Replicas lead by other names than the controller's, which release 0.2 would find vacant. */
  get #unusedName(): ObjectRef[] {
    const ref = { name: this.#claim.leaseName, namespace: this.#namespace };
    const seen = this.#find(ref);
    const isOthers = seen !== undefined && this.#isLive(seen) && hasOneHolder(seen.lease);
    return this.#claim.scope.buckets === undefined || isOthers ? [] : [ref];
  }

  get #competing(): Seen[] {
    const isTakenOver = ({ metadata }: StoredLease): boolean =>
      this.#takenOver !== undefined && keyOf(metadata) === keyOf(this.#takenOver);
    return this.#seen.all.filter(({ lease }) => isTakenOver(lease) || !this.#canList || competes(this.#claim, lease));
  }

  get #heldByOthers(): Seen[] {
    return this.#competing.filter((it) => !["", this.#identity, SHARED_IDENTITY].includes(holderOf(it)));
  }

  #isLive({ heldUntilMs }: Seen): boolean {
    return this.#client.clock.elapsedMs() < heldUntilMs;
  }

  #find(ref: ObjectRef): Seen | undefined {
    return this.#seen.all.find(({ lease }) => keyOf(lease.metadata) === keyOf(ref));
  }

  #target(ref: ObjectRef): Target {
    const seen = this.#find(ref);
    return { ref, lease: seen?.isDeleted ? undefined : seen?.lease };
  }

  async #list(options: RequestOptions): Promise<StoredLease[]> {
    const namespace = this.#namespace;
    try {
      const { items } = await this.#client.list(Lease, { ...options, namespace });
      this.#canList = true;
      return [...items];
    } catch (error) {
      if (!isForbidden(error) || this.#claim.scope.buckets !== undefined) throw error;
      const lease = await this.#client.get(Lease, { name: this.#claim.leaseName, namespace }, options);
      if (this.#canList) {
        const fix = "Apply this release's RBAC";
        this.#client.logger.warn(`Leases cannot be listed, so a leader with another selector is not seen. ${fix}`);
      }
      this.#canList = false;
      return lease ? [lease] : [];
    }
  }
}
