// How a controller and its runs reach the code for outside things. Only `defineExternal` imports that code, so a
// project without externals has none of it in its image.
import type { Client } from "../../client/client.js";
import type { Traced } from "../../core/spans.js";
import type { StoredObject } from "../../resource/metadata.js";
import type { Parent } from "../children/run-for-children.js";
import type { Definition } from "../define/definition.js";
import type { EnsureOptions, External, ExternalDefinition } from "../define/external.js";
import type { Thing } from "../records/things.js";

export type OutsideVerb = "find" | "create" | "update" | "delete";

/** One call of an external's function. */
export interface OutsideCall extends Pick<Thing, "external" | "key" | "mark" | "id"> {
  readonly verb: OutsideVerb;
}

/** For tests: it hears of all that is done to outside things, and can make a call fail. */
export interface OutsideTap {
  call<T>(call: OutsideCall, send: () => Promise<T>): Promise<T>;
  /** The thing is left to its owner on purpose. */
  spared(thing: Thing): void;
}

/** What the code for outside things may use of a controller. */
export interface ExternalsHost {
  readonly definition: Definition;
  /** Fenced. Undefined for a run with no cluster, whose keys no other resource holds. */
  readonly client: Client | undefined;
  readonly recordsNamespace: string;
  /** Nothing is stored beside the records, and no limit holds. */
  readonly isDry: boolean;
  /** By the limit, or by the name of an external that has none. All of an operator's controllers share it. */
  readonly limiters: Map<unknown, object>;
  /** The part of each limit that is this replica's. Default: all of it. */
  readonly share?: (() => number) | undefined;
  readonly traced?: Traced | undefined;
  readonly tap?: OutsideTap | undefined;
  /** Starts a run of the resource with this key, behind those that a change has started. */
  wake(key: string, delayMs: number): void;
}

/** What it may use of a run. */
export interface ExternalsRun extends Parent {
  readonly deps: unknown;
  /** No message may quote these. */
  readonly generatedValues: readonly string[];
  /** For the resource's own metadata. */
  readonly ownClient: Client;
  /** By each thing's description. It lasts as long as the process remembers the resource. */
  readonly thingProgress: Map<string, object>;
  readonly scope: {
    readonly signal: AbortSignal;
    assertLive(): void;
    /** Calls `cancel` once the run can write no more. */
    onCancel(cancel: (reason: Error) => void): () => void;
  };
  calledOutside(call: OutsideCall): void;
}

/** One run's work on its resource's outside things. */
export interface RunExternals {
  /** Before `reconcile`. Gives the resource as it then is. */
  begin(): Promise<StoredObject>;
  ensure(external: External, want: unknown, options?: EnsureOptions): Promise<unknown>;
  /** Calls `pruneChildren` too, unless it is unknown what the run wants. */
  prune(pruneChildren: () => Promise<void>): Promise<void>;
  /** Resolves once no call is on its way. */
  idle(): Promise<void>;
  /** After `reconcile` has returned. */
  finish(): Promise<void>;
  /** After `finalize` has finished. It throws, or notes that the resource is not ready, until all have gone. */
  deleteAll(): Promise<void>;
}

/** What `defineExternal` returns. */
export interface DefinedExternal extends ExternalDefinition {
  readonly "~start": (host: ExternalsHost) => (run: ExternalsRun) => RunExternals;
}

/** Undefined for a controller that has none. */
export function startExternals(host: ExternalsHost): ReturnType<DefinedExternal["~start"]> | undefined {
  return (host.definition.externals[0] as DefinedExternal | undefined)?.["~start"](host);
}
