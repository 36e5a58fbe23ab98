// One run of one resource. It holds the run's parts together, and each part owns its own state.
import { randomUUID } from "node:crypto";
import type { Cluster } from "../../cache/cluster.js";
import type { Client, Write } from "../../client/client.js";
import { TerminalError } from "../../core/errors.js";
import type { Logger } from "../../core/logger.js";
import type { EventRecorder } from "../../events/recorder.js";
import { cachedForm } from "../../informer/cached-form.js";
import { slotLabel, slotOf } from "../../resource/buckets.js";
import { type Kind, kindId, objectId } from "../../resource/kind.js";
import type { ObjectRef, StoredObject } from "../../resource/metadata.js";
import type { AbilityRun } from "../abilities/ability.js";
import type { AppliedChildren } from "../children/applied-children.js";
import { type OwnerIdentity, ownerIdentityOf } from "../children/child-owner.js";
import { Children } from "../children/children.js";
import type { Child, ChildWrite } from "../children/run-for-children.js";
import type { PostponedSteps } from "../children/postponed-steps.js";
import type { Definition } from "../define/definition.js";
import type { ExternalsRun, OutsideCall, RunExternals } from "../externals/contract.js";
import type { Inventories, InventoryRun, RunInventory, Watch } from "../inventory/contract.js";
import { keepsRecords, type Records, type ResourceRecord } from "../records/resource-record.js";
import { Dependencies, type OwnWrite } from "../tracking/dependencies.js";
import type { ResourceState } from "../tracking/resource-state.js";
import type { WatchedKind } from "../tracking/watched-kind.js";
import { NOT_AWAITED, RunJournal, type Unready } from "./journal.js";
import type { Outcome } from "./outcome.js";
import { RunScope } from "./run-lifetime.js";

const ENDED = new Error("This run has ended. Await every call on ctx before returning.");

/** What all runs of one controller share. */
export interface RunEnvironment {
  readonly definition: Definition;
  /** Its client carries the controller's field manager and fence. A run uses it only through `Run`, which journals. */
  readonly cluster: Cluster;
  /** By `kindId`. */
  readonly watched: ReadonlyMap<string, WatchedKind>;
  readonly records: Records;
  /** Undefined for a run that stores nothing. */
  readonly recordsNamespace?: string | undefined;
  /** Undefined for a controller that has none. */
  readonly externals: ((run: ExternalsRun) => RunExternals) | undefined;
  /** Undefined for a controller that has none. */
  readonly inventories?: Omit<Inventories, "pending"> | undefined;
  readonly logger: Logger;
  /** Only tells the user's code. The client is what makes it so. */
  readonly dryRun?: boolean;
  readonly events: Pick<EventRecorder, "record">;
  readonly deps: unknown;
  readonly isScaledOut?: boolean;
}

/** The list that a kind must be in for a call. Any list will do for a read. */
export type KindList = "owns" | "reads" | "writes" | "workloads";

export class Run implements AbilityRun, ExternalsRun, InventoryRun {
  readonly env: RunEnvironment;
  readonly state: ResourceState;
  readonly scope: RunScope;
  readonly journal = new RunJournal();
  /** Only for the finalizer and the status, which are written before and after the user's code. */
  readonly ownClient: Client;
  #object: StoredObject;
  #outcome: Pick<Outcome, "threw" | "postponed"> | undefined;
  // Each of these is made on first use.
  #dependencies: Dependencies | undefined;
  #children: Children | undefined;
  #externals: RunExternals | undefined;
  #inventory: RunInventory | undefined;
  #owner: OwnerIdentity | undefined;
  #cluster: Cluster | undefined;
  #log: Logger | undefined;

  constructor(env: RunEnvironment, state: ResourceState, object: StoredObject) {
    const { client } = env.cluster;
    this.env = env;
    this.state = state;
    this.scope = new RunScope(client.clock);
    this.#object = object;
    this.ownClient = client.derive({
      afterWrite: (write) => {
        client.parts.afterWrite?.(write);
        const finalizerChange = this.#finalizerChangeBy(write);
        this.journal.wrote(finalizerChange ? { ...write, finalizerChange } : write);
      },
    });
  }

  get definition(): Definition {
    return this.env.definition;
  }

  /** The resource, as the user's code gets it. */
  get object(): StoredObject {
    return this.#object;
  }

  get reachedEnd(): boolean {
    return this.#outcome?.threw === false;
  }

  get postponed(): string | undefined {
    return this.#outcome?.postponed;
  }

  get objectAsWritten(): StoredObject {
    const { uid } = this.#object.metadata;
    return this.journal.writes.findLast((write) => write.uid === uid)?.object ?? this.#object;
  }

  /** For all that the user's code asks for. Its requests end with that code. */
  get cluster(): Cluster {
    this.#cluster ??= { ...this.env.cluster, client: this.ownClient.derive({ scope: this.scope }) };
    return this.#cluster;
  }

  get dependencies(): Dependencies {
    this.scope.assertLive();
    this.#dependencies ??= new Dependencies(this.state.key);
    return this.#dependencies;
  }

  get children(): Children {
    this.scope.assertLive();
    this.#children ??= new Children(this);
    return this.#children;
  }

  get externals(): RunExternals | undefined {
    this.#externals ??= this.env.externals?.(this);
    return this.#externals;
  }

  get inventory(): RunInventory | undefined {
    this.#inventory ??= this.env.inventories?.of(this);
    return this.#inventory;
  }

  get owner(): OwnerIdentity {
    this.#owner ??= ownerIdentityOf(this.definition.name, this.#object);
    return this.#owner;
  }

  get bucketLabel(): string | undefined {
    return this.env.isScaledOut ? slotLabel(slotOf(this.#object.metadata.uid)) : undefined;
  }

  get resourceClient(): Client {
    return this.cluster.client;
  }

  get deps(): unknown {
    return this.env.deps;
  }

  get generatedValues(): readonly string[] {
    return this.#children?.generated ?? [];
  }

  get thingProgress(): Map<string, object> {
    return this.state.thingProgress;
  }

  get applied(): AppliedChildren {
    return this.state.applied;
  }

  get record(): ResourceRecord {
    return this.env.records.of(this.#object.metadata);
  }

  get postponedSteps(): PostponedSteps {
    return this.state.postponedSteps;
  }

  get log(): Logger {
    const { name, namespace } = this.#object.metadata;
    this.#log ??= this.env.logger.child({ namespace, name, reconcileID: randomUUID() });
    return this.#log;
  }

  /** What the run read. It can still be asked for after the end. */
  get reads(): Pick<Dependencies, "versions" | "versionOf"> | undefined {
    return this.#dependencies;
  }

  /** Undefined if there can be nothing left to do for them. */
  get childrenToFinish(): Children | undefined {
    return this.#children ?? (keepsRecords(this.definition) ? this.children : undefined);
  }

  /** Ask as the user's code returns. A write that is still on its way is cut off. */
  unawaitedWrite(): Unready | undefined {
    if (!this.scope.isWriting) return undefined;
    return {
      reason: NOT_AWAITED,
      message: "the run returned before one of its writes had finished. Await every call on ctx.",
    };
  }

  /** The compiler checks declarations. This holds for code that gets round it. */
  declared(list: KindList, kind: Kind): WatchedKind {
    this.scope.assertLive();
    const watched = this.env.watched.get(kindId(kind));
    if (watched && (list === "reads" || this.#kindsIn(list).some((it) => kindId(it) === kindId(kind)))) return watched;
    throw new TerminalError(`Declare ${kind.kind} in the controller's ${list}.`);
  }

  ownedWatch(kind: Kind): Watch | undefined {
    const watched = this.env.watched.get(kindId(kind));
    return watched?.isOwned ? { watched, cache: this.cluster.cache(kind) } : undefined;
  }

  locate(list: KindList, kind: Kind, ref: string | ObjectRef): ObjectRef {
    this.declared(list, kind);
    return this.resolve(kind, ref);
  }

  /** Fills in the resource's own namespace. */
  resolve(kind: Kind, ref: string | ObjectRef): ObjectRef {
    const { name, namespace: given } = typeof ref === "string" ? { name: ref, namespace: undefined } : ref;
    if (kind.scope === "Cluster") return { name };
    const namespace = given || this.#object.metadata.namespace;
    this.noteNamespace(namespace);
    if (namespace) return { name, namespace };
    throw new TerminalError(`Give the namespace of ${kind.kind} ${name}: a ${this.#object.kind} has none of its own.`);
  }

  /** Undefined stands for all. The resource runs again when a namespace other than its own joins or leaves. */
  noteNamespace(namespace: string | undefined): void {
    if (namespace === undefined || namespace !== this.#object.metadata.namespace) this.state.reachedOut();
  }

  /** The finalizer's patches may have given a later state of the resource. */
  updateResource(object: StoredObject): void {
    if (object !== this.#object) this.#object = cachedForm(this.definition.kind, object);
    this.state.workFrom(object);
  }

  dependOn(kind: Kind, ref: ObjectRef, current: StoredObject | undefined): void {
    this.dependencies.read(this.declared("reads", kind), ref, current);
  }

  async writeDeclared<T>(
    list: "writes" | "workloads",
    kind: Kind,
    given: string | ObjectRef,
    write: (ref: ObjectRef) => Promise<T>,
  ): Promise<T> {
    const ref = this.locate(list, kind, given);
    this.cluster.cache(kind).assertCovers(ref.namespace);
    return this.notingRewrite(kind, ref, undefined, () => write(ref));
  }

  /** Only an object that is watched can start a run, and so be part of a loop. */
  async notingRewrite<T>(
    kind: Kind,
    ref: ObjectRef,
    subresource: string | undefined,
    write: () => Promise<T>,
  ): Promise<T> {
    const { cluster, journal, object } = this;
    const ownCache = kindId(kind) === kindId(object) ? cluster.resources : undefined;
    const cache = this.env.watched.has(kindId(kind)) ? cluster.cache(kind) : ownCache;
    if (!cache?.covers(ref.namespace)) return write();
    const before = cache.peek(ref);
    const writesBefore = journal.writes.length;
    const result = await write();
    // The answer to a scale is not the object, and no read may be older than our own write.
    const scaled = before && subresource === "scale" && (await cluster.client.get(cache.spec.kind, ref));
    if (scaled) cache.noteLive(scaled);
    const id = objectId(kind, ref);
    const ownPart = subresource === "status" ? "own-status" : "own-object";
    const target = id === objectId(object, object.metadata) ? ownPart : id;
    if (journal.writes.length > writesBefore) journal.rewrote(target, before, cache.peek(ref));
    return result;
  }

  wroteChild({ id }: Child, write: ChildWrite): void {
    this.#dependencies?.accountFor(id, write);
    if (write.wasDeleted) this.journal.recreated(id, write.after);
    else if (write.before) this.journal.rewrote(id, write.before, write.after);
    else this.journal.madeChild(write.after);
  }

  wroteTo(cluster: string, write: Write): void {
    this.journal.wrote({ ...write, cluster });
  }

  wroteStatus(write: OwnWrite & { readonly before: StoredObject }): void {
    this.state.accountFor(write);
    // `status.flush()` writes before this run's reads are stored on the resource. They get the new version too, or our
    // own write would start another run.
    this.#dependencies?.accountFor(objectId(write.after, write.after.metadata), write);
    this.journal.rewrote("own-status", write.before, write.after);
  }

  calledOutside(call: OutsideCall): void {
    this.journal.calledOutside(call);
  }

  warn(reason: string, message: string): void {
    this.env.events.record(this.#object, "Warning", reason, message);
  }

  notReady(reason: string, message: string): void {
    this.journal.notReady({ reason, message });
  }

  runAgainAfter(delayMs: number): void {
    this.journal.runAgainAfter(delayMs);
  }

  /** The user's code is done, or has been left behind. What it read is now what the resource depends on. */
  conclude(outcome: Outcome): void {
    this.scope.end(ENDED);
    this.#outcome = outcome;
    this.state.replaceDependencies(this.#dependencies, outcome);
    this.journal.concluded(outcome.readiness.is === "unready" ? outcome.readiness : undefined);
  }

  #finalizerChangeBy({ verb, subresource, uid, object, gone }: Write): "add" | "remove" | undefined {
    if (verb !== "patch" || subresource || uid !== this.#object.metadata.uid) return undefined;
    const [before, after] = [this.objectAsWritten, object].map((it) => it?.metadata.finalizers ?? []);
    if (gone || before?.some((name) => !after?.includes(name))) return "remove";
    return after?.length === before?.length ? undefined : "add";
  }

  #kindsIn(list: Exclude<KindList, "reads">): readonly Kind[] {
    return list === "owns" ? this.definition.owns : this.definition[list].map(({ kind }) => kind);
  }
}
