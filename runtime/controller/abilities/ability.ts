// An ability is one option of `defineController`, with all that follows from it: its checks, its RBAC, its work in the
// background, and its methods of `ctx`.
import type { Cluster } from "../../cache/cluster.js";
import type { Client } from "../../client/client.js";
import type { Kind } from "../../resource/kind.js";
import type { ObjectRef, StoredObject } from "../../resource/metadata.js";
import type { EventSource } from "../../workloads/strategies/pause.js";
import type { ContextOf, Grants } from "../define/context-types.js";
import type { Definition } from "../define/definition.js";
import type { External } from "../define/external.js";
import type { RunExternals } from "../externals/contract.js";
import type { RunInventory } from "../inventory/contract.js";
import type { PodVerb } from "../define/declared-kinds.js";

/** `ctx`, with everything declared. */
export type AnyContext = ContextOf<
  Kind,
  Kind,
  Kind,
  Grants<Kind, PodVerb, External, true, { owns: Kind; dynamicKinds: true }>,
  Kind,
  unknown
>;

export interface Permission {
  readonly kind: Pick<Kind, "apiVersion" | "plural" | "scope">;
  readonly subresource?: string;
  readonly verbs: readonly string[];
  /** In the operator's own namespace, and not in those that it watches. */
  readonly inOwnNamespace?: boolean;
}

/** What an ability may use of a run. */
export interface AbilityRun {
  readonly definition: Definition;
  readonly object: StoredObject;
  /** Undefined for a controller that has none. */
  readonly externals: RunExternals | undefined;
  /** Undefined for a controller that has none. */
  readonly inventory: RunInventory | undefined;
  /** Its client is fenced, and its writes show in the run's line. */
  readonly cluster: Cluster;
  readonly scope: {
    readonly signal: AbortSignal;
    /** Throws once the run has ended. */
    assertLive(): void;
    /** A run that returns before `write` has ended is not ready. */
    writing<T>(write: () => Promise<T>): Promise<T>;
  };
  /** Fills in the resource's own namespace. */
  resolve(kind: Kind, ref: string | ObjectRef): ObjectRef;
  /** The resource runs again when this object changes. */
  dependOn(kind: Kind, ref: ObjectRef, current: StoredObject | undefined): void;
  /** Calls `write` for an object of a kind in that list, and shows its change to loop detection. */
  writeDeclared<T>(
    list: "writes" | "workloads",
    kind: Kind,
    ref: string | ObjectRef,
    write: (ref: ObjectRef) => Promise<T>,
  ): Promise<T>;
}

/** What an ability may use of a controller that leads. */
export interface WorkingController {
  readonly definition: Definition;
  readonly client: Client;
  /** None means all. */
  readonly namespaces: readonly string[];
  /** The watch of a declared kind. */
  readonly eventsOf: (kind: Kind) => EventSource;
  /** Aborts when the controller stops. */
  readonly signal: AbortSignal;
}

export interface Ability {
  /** What is wrong with its option. */
  findMistake?(definition: Definition): string | undefined;
  permissions(definition: Definition): Permission[];
  /** Works beside the runs, until the signal aborts. */
  start?(controller: WorkingController): Promise<void>;
  methods(run: AbilityRun): Partial<AnyContext>;
}
