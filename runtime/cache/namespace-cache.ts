// One watch of one kind. Its store has a stub of every object, unless all are wanted whole. The bodies that are wanted
// lie beside it, and our own writes are laid over both.
// Promise: whatever a read has shown and is no longer so, handlers hear of.
// Race: an object that we made can go within a gap in the watch. No list then has it, so its delete is made up here.
import type { Client, Write } from "../client/client.js";
import { onAbort } from "../core/async.js";
import { cachedForm } from "../informer/cached-form.js";
import { Informer } from "../informer/informer.js";
import type { EventHandler, ProgressObserver, StoredForm, Subset } from "../informer/options.js";
import { malformedField } from "../informer/well-formed.js";
import { resourceName } from "../resource/kind.js";
import {
  compareVersions,
  controllerOf,
  keyOf,
  type ObjectMeta,
  type ObjectRef,
  type StoredObject,
} from "../resource/metadata.js";
import { selectorMatcher } from "../resource/selector.js";
import { Access } from "./access.js";
import { Bodies, isSameVersion } from "./bodies.js";
import type { CacheSpec, Selection } from "./cluster.js";
import { BY_CONTROLLER, Candidates } from "./indexes.js";
import type { Interests } from "./interests.js";
import { type Fillable, Loader } from "./loader.js";
import { OwnWrites } from "./own-writes.js";
import type { UnusedObjectBudget } from "./unused-object-budget.js";
import { isStub, Stub } from "./stub.js";

/** What one watch has delivered, without our own writes. For tests. */
export interface WatchView {
  readonly spec: CacheSpec;
  readonly namespace: string | undefined;
  readonly isServed: boolean;
  /** Whole, or stubs. */
  readonly objects: readonly StoredObject[];
}

/** What all of an operator's caches share. */
export interface SharedCacheState {
  readonly client: Client;
  readonly unusedObjects: UnusedObjectBudget;
  readonly stopped: AbortSignal;
  /** A live read has shown that the server has gone back in time. */
  readonly onRestore: () => void;
  /** Set if a watch that fails must hold up no other. It has been set aside, or has become readable. */
  readonly onAccessChange: ((watch: NamespaceCache) => void) | undefined;
  /** Whether a watch of all namespaces may be set aside too. */
  readonly isOnDemand?: boolean;
  /** Narrows a cache to one replica's share. */
  readonly subset?: (() => Subset | undefined) | undefined;
}

export class NamespaceCache implements Fillable {
  readonly spec: CacheSpec;
  /** Undefined if the watch spans all namespaces, or the kind has none. */
  readonly namespace: string | undefined;
  readonly loader: Loader;
  readonly #sharedState: SharedCacheState;
  readonly #interests: Interests;
  readonly #selects: ReturnType<typeof selectorMatcher>;
  readonly #informer: Informer<StoredObject>;
  readonly #candidates: Candidates;
  readonly #bodies: Bodies;
  /** Undefined unless this is one of several namespaces, or is watched on demand. */
  readonly #access: Access | undefined;
  readonly #ownWrites: OwnWrites;
  /** Of children, as JSON. They are seldom read, and text is smaller. */
  readonly #managedFields = new WeakMap<StoredObject, string>();
  readonly #handlers = new Set<EventHandler<StoredObject>>();
  #beforeList = { version: "", isServed: true };
  /** `known`: a live read has shown a restore, and no list has followed. `listed`: the latest list was the first since one. */
  #restore: "none" | "known" | "listed" = "none";
  #synced = false;

  constructor(sharedState: SharedCacheState, spec: CacheSpec, interests: Interests, namespace: string | undefined) {
    this.spec = spec;
    this.namespace = namespace;
    this.loader = new Loader(sharedState.client, this, sharedState.stopped);
    this.#sharedState = sharedState;
    this.#interests = interests;
    this.#selects = selectorMatcher(spec.labelSelector);
    this.#bodies = new Bodies(interests, sharedState.unusedObjects);
    const { onAccessChange, isOnDemand } = sharedState;
    const mayBeSetAside = onAccessChange && (isOnDemand || namespace !== undefined);
    this.#access = mayBeSetAside ? new Access(() => onAccessChange(this)) : undefined;
    const progress: ProgressObserver = {
      listing: () => this.#listing(),
      listed: () => this.#listed(),
      bookmarked: () => this.#announceDeletes(this.#ownWrites.catchUp()),
    };
    const form: StoredForm<StoredObject> = {
      listsMetadataOnly: () => !interests.wantsEverything,
      of: (item, previous, from) => this.#storedForm(item, previous, from),
    };
    this.#informer = new Informer(sharedState.client, spec.kind, {
      ...spec,
      namespace,
      progress,
      form,
      subset: sharedState.subset,
      isOptional: () => interests.areOptional,
      onError: (failure) => this.#access?.failed(failure as Error),
      onEstablished: () => this.#access?.recovered(),
    });
    this.#ownWrites = new OwnWrites(this.#informer);
    this.#candidates = new Candidates(this.#informer);
    // As the first handler, it brings the cache up to date before any other hears of the event.
    const heard = ({ metadata }: StoredObject): void => this.#observed(metadata);
    this.#informer.on({ add: heard, update: (_, object) => heard(object), delete: heard });
  }

  /** Why it cannot be relied on at the moment. */
  get problem(): string | undefined {
    if (this.#informer.failure) return this.#informer.failure.message;
    return this.#synced ? undefined : `${resourceName(this.spec.kind)} is still being listed`;
  }

  /** Why it is set aside, if it is. */
  get failure(): Error | undefined {
    return this.#access?.failure;
  }

  /** Set while it may be set aside, and nothing may be concluded from its store. */
  get whyUnreadable(): string | undefined {
    if (!this.#access) return undefined;
    return this.#access.failure?.message ?? (this.#synced ? undefined : this.problem);
  }

  get isServed(): boolean {
    return this.#informer.isServed;
  }

  get subsetSelector(): string | undefined {
    return this.#informer.subset?.labelSelector;
  }

  /** Whether the latest list showed a server that had been restored from a backup. */
  get wasRestored(): boolean {
    return this.#restore === "listed";
  }

  /** Resolves after the first list, or once it is set aside. It watches until the caches stop. */
  start(): Promise<void> {
    return this.#attempt(this.#sync());
  }

  /** Resolves once the cache is no older than this call, or is set aside until it is. */
  catchUp(): Promise<void> {
    return this.#attempt(this.#informer.relist());
  }

  /** As `catchUp`, for a subset that may have grown. The bodies of the new children are fetched in one list. */
  refill(): Promise<void> {
    return this.#attempt(this.#informer.relist().then(() => this.#warmUp()));
  }

  catchUpWithRestore(): Promise<void> {
    this.#restore = "known";
    return this.catchUp();
  }

  /** The handler gets stubs, unless all objects are wanted whole. */
  on(handler: EventHandler<StoredObject>): () => void {
    const remove = this.#informer.on(handler);
    this.#handlers.add(handler);
    return () => {
      this.#handlers.delete(handler);
      remove();
    };
  }

  peek(ref: ObjectRef): StoredObject | undefined {
    const known = this.#ownWrites.view(ref);
    return known && this.#withBody(known);
  }

  select(selection: Selection): StoredObject[] {
    const isInNamespace = ({ metadata }: StoredObject): boolean =>
      (selection.namespace ?? metadata.namespace) === metadata.namespace;
    return this.#ownWrites
      .viewAll(this.#candidates.for(selection))
      .filter((object) => isInNamespace(object) && selection.selects(object))
      .map((object) => this.#withBody(object));
  }

  controlledBy(uid: string): StoredObject[] {
    const candidates = this.#ownWrites.viewAll([...this.#informer.lookUp(BY_CONTROLLER, uid)]);
    return candidates.filter((object) => controllerOf(object)?.uid === uid);
  }

  managedFieldsOf(child: StoredObject): ObjectMeta["managedFields"] {
    const json = this.#managedFields.get(child);
    return json === undefined ? undefined : (JSON.parse(json) as ObjectMeta["managedFields"]);
  }

  noteWrite({ ref, object, uid, gone }: Write): void {
    if (gone) this.#ownWrites.noteDeleted(ref, uid, object?.metadata.resourceVersion);
    else if (object) this.noteLive(object);
  }

  noteLive(object: StoredObject): void {
    if (malformedField(object)) return;
    const { metadata } = object;
    const stored = this.#informer.store.get(metadata);
    const known = stored && this.#withBody(stored);
    if (isSameVersion(object, known)) {
      if (isStub(known)) this.#bodies.received(this.#wholeForm(object, undefined));
    } else if (this.#ownWrites.isNews(metadata, metadata.resourceVersion)) {
      const isSelected = this.#selects(metadata.labels) && (this.#informer.subset?.includes(object) ?? true);
      if (isSelected) this.#ownWrites.noteStored(this.#wholeForm(object, known));
      else this.#ownWrites.noteMovedOutOfSelector(metadata, metadata.resourceVersion);
    }
  }

  noteContradiction({ metadata }: StoredObject, live: StoredObject | undefined, listVersion: string): void {
    if (live) {
      if (compareVersions(live.metadata.resourceVersion, metadata.resourceVersion) < 0) this.#sharedState.onRestore();
    } else if (this.spec.labelSelector && this.#ownWrites.isNews(metadata, listVersion)) {
      // It may only have lost its label, and can then come back with the same uid.
      this.#ownWrites.noteMovedOutOfSelector(metadata, listVersion);
    } else this.#ownWrites.noteDeleted(metadata, metadata.uid, undefined);
  }

  /** Someone has lost interest in this object. */
  review(key: string): void {
    this.#bodies.review(key);
  }

  inspect(): WatchView {
    const objects = this.#informer.store.list().map((object) => this.#withBody(object));
    return { spec: this.spec, namespace: this.namespace, isServed: this.isServed, objects };
  }

  #attempt(list: Promise<void>): Promise<void> {
    return this.#access?.attempt(list) ?? list;
  }

  async #sync(): Promise<void> {
    const { stopped, onAccessChange } = this.#sharedState;
    await this.#informer.run({ signal: stopped }).initialized;
    await this.#warmUp();
    this.#synced = true;
    onAbort(stopped, () => this.#bodies.releaseAll());
    if (this.#access) onAccessChange?.(this);
  }

  #warmUp(): Promise<void> {
    const stored = this.#interests.wantsEverything || this.spec.metadataOnly ? [] : this.#informer.store.list();
    const isNeeded = (stub: StoredObject): boolean =>
      !this.#synced || (this.#interests.isChild(stub) && !this.#bodies.of(stub));
    return this.loader.warmUp(stored.filter(isNeeded), this.#interests, this.#sharedState.unusedObjects);
  }

  #withBody(known: StoredObject): StoredObject {
    return isStub(known) ? (this.#bodies.of(known) ?? known) : known;
  }

  #storedForm(item: StoredObject, previous: StoredObject | undefined, from: "list" | "watch"): StoredObject {
    if (this.#interests.wantsEverything) return this.#wholeForm(item, previous);
    const isWhole = from === "watch" || this.spec.metadataOnly;
    if (isWhole) this.#bodies.received(this.#wholeForm(item, this.#bodies.latest(keyOf(item.metadata))));
    return new Stub(this.spec.kind, item, this.#interests.annotations, previous);
  }

  #wholeForm(item: StoredObject, previous: StoredObject | undefined): StoredObject {
    const ownWrite = this.#ownWrites.storedAt(item.metadata);
    if (ownWrite) return ownWrite;
    const { kind, metadataOnly } = this.spec;
    const whole = cachedForm(kind, item, metadataOnly, isStub(previous) ? undefined : previous);
    // Those of a Secret would name its keys.
    const { managedFields } = item.metadata;
    if (managedFields && !metadataOnly && this.#interests.isChild(whole)) {
      this.#managedFields.set(whole, JSON.stringify(managedFields.filter(({ subresource }) => !subresource)));
    }
    return whole;
  }

  #observed(ref: ObjectRef): void {
    this.#ownWrites.observed(ref);
    if (!this.#interests.wantsEverything) this.#bodies.follow(keyOf(ref), this.#informer.store.get(ref));
  }

  #listing(): void {
    this.#beforeList = { version: this.#informer.resourceVersion, isServed: this.isServed };
    this.#ownWrites.listBegan();
  }

  #listed(): void {
    const wentBack = compareVersions(this.#informer.resourceVersion, this.#beforeList.version) < 0;
    this.#restore = wentBack || this.#restore === "known" ? "listed" : "none";
    this.#announceDeletes(this.#ownWrites.listStored());
    // The first list of a namespace that joins tells the others nothing new.
    const hasUsers = this.#synced || this.#sharedState.isOnDemand;
    if (hasUsers && this.isServed !== this.#beforeList.isServed) this.#interests.presenceChanged();
    // An absent kind gets no watch that could show it.
    if (!this.isServed) this.#access?.recovered();
  }

  /** They follow the list's own events. */
  #announceDeletes(vanished: readonly StoredObject[]): void {
    for (const object of vanished) {
      queueMicrotask(() => {
        for (const handler of this.#handlers) handler.delete?.(object, { finalStateUnknown: true });
      });
    }
  }
}
