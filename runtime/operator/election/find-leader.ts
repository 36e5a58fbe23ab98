// Finds a cluster's leader from outside the election, in whatever namespace it was installed.
import type { Client } from "../../client/client.js";
import type { RequestOptions } from "../../client/transport/requester.js";
import { pause } from "../../core/clock.js";
import { isForbidden } from "../../core/predicates.js";
import { Lease } from "../../resource/kinds.generated.js";
import { keyOf } from "../../resource/metadata.js";
import { type Claim, competes, hasOneHolder, seemsHeld, statedScope, type StoredLease } from "./claim.js";
import { describeScope } from "./scope.js";

const LOOK_EVERY_MS = 2000;

/** Those of all namespaces but the nodes', or else of the one where the operator is expected. */
export async function listLeases(
  client: Client,
  namespace: string,
  options: RequestOptions = {},
): Promise<StoredLease[]> {
  const { items } = await client
    .list(Lease, { ...options, fieldSelector: "metadata.namespace!=kube-node-lease" })
    .catch((error: unknown) =>
      isForbidden(error) ? client.list(Lease, { ...options, namespace }) : Promise.reject(error),
    );
  return [...items];
}

function assertNoneLeads(heldLeases: readonly StoredLease[], claims: readonly Claim[]): void {
  const isTakenOver = ({ takenOver }: Claim, { metadata }: StoredLease): boolean =>
    takenOver?.name === metadata.name && (takenOver.namespace ?? metadata.namespace) === metadata.namespace;
  const held = heldLeases.find((lease) => claims.some((it) => competes(it, lease) || isTakenOver(it, lease)));
  if (!held) return;
  const scope = statedScope(held);
  throw new Error(
    `${held.spec?.holderIdentity} leads${scope ? ` for ${describeScope(scope)}` : ""}, by the Lease ${keyOf(held.metadata)}. ` +
      "This process would overwrite its work. Scale that operator to 0, or watch other namespaces or labels than it does.",
  );
}

export interface GuardOptions {
  /** The namespace of the project's operator, for a process that may not list the Leases of all. */
  readonly expectedIn: string;
  /** Where it takes Leases itself, and so takes turns. */
  readonly contendsIn: string | undefined;
}

/** For a process outside the cluster. It works only while no leader there does. */
export class LeaderGuard {
  readonly #client: Client;
  readonly #claims: readonly Claim[];
  readonly #options: GuardOptions;
  /** By uid, as of the last look that succeeded. */
  #renewTimes = new Map<string, string | undefined>();

  constructor(client: Client, claims: readonly Claim[], options: GuardOptions) {
    this.#client = client;
    this.#claims = claims;
    this.#options = options;
  }

  async assertNoLeader(signal: AbortSignal): Promise<void> {
    const { expectedIn, contendsIn } = this.#options;
    const leases = await this.#others(signal).catch((cause: unknown) => {
      if (!isForbidden(cause)) throw cause;
      if (contendsIn !== undefined) return [];
      const fix = `Get the right to list Leases in ${expectedIn}, or give --leader-elect false to work regardless.`;
      throw new Error(`Cannot tell whether an operator is leading. ${fix}`, { cause });
    });
    this.#judge(leases);
  }

  /** Rejects once there is a leader. */
  async watch(signal: AbortSignal): Promise<void> {
    const { clock } = this.#client;
    while (!signal.aborted) {
      await pause(LOOK_EVERY_MS, signal, clock);
      // A server that cannot be reached takes no writes either.
      const leases = await this.#others(signal).catch(() => undefined);
      if (leases) this.#judge(leases);
    }
  }

  /** A renewal between two looks shows a leader, however far its clock is behind ours. */
  #judge(leases: readonly StoredLease[]): void {
    const before = this.#renewTimes;
    const nowMs = this.#client.clock.now();
    const wasRenewed = ({ metadata: { uid }, spec }: StoredLease): boolean =>
      before.has(uid) && before.get(uid) !== spec?.renewTime;
    this.#renewTimes = new Map(leases.map(({ metadata, spec }) => [metadata.uid, spec?.renewTime]));
    const held = leases.filter((it) => seemsHeld(it, nowMs) || (hasOneHolder(it) && wasRenewed(it)));
    assertNoneLeads(held, this.#claims);
  }

  async #others(signal: AbortSignal): Promise<StoredLease[]> {
    const { expectedIn, contendsIn } = this.#options;
    const leases = await listLeases(this.#client, expectedIn, { signal });
    return leases.filter(({ metadata }) => metadata.namespace !== contendsIn);
  }
}
