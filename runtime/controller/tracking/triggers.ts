import type { Clock } from "../../core/clock.js";
import { getOrCreate } from "../../core/collections.js";
import { jsonEqual } from "../../core/json.js";
import type { EventHandler } from "../../informer/options.js";
import { BACKLOG_PRIORITY, type WorkQueue } from "../../queue/work-queue.js";
import { type Kind, sameKind } from "../../resource/kind.js";
import {
  controllerOf,
  describe,
  keyOf,
  type ObjectRef,
  type StoredMeta,
  type StoredObject,
} from "../../resource/metadata.js";
import type { KindCache } from "../../cache/kind-cache.js";
import { Owner, readId, type Trigger, type Watched } from "./resource-state.js";
import { isMissedBy } from "./watched-kind.js";

const STARTED: Trigger = { text: "started", byChange: false };
const CREATED: Trigger = { text: "created", byChange: false };
const CHANGED: Trigger = { text: "changed", byChange: true };
const DELETED: Trigger = { text: "deleted", byChange: false };
const ENQUEUED: Trigger = { text: "enqueued", byChange: false };

/** A change to the status alone starts no run, except in a kind without generations, where it cannot be told apart. */
function matters(old: StoredMeta, next: StoredMeta): boolean {
  return (
    next.generation === undefined ||
    old.generation !== next.generation ||
    old.deletionTimestamp !== next.deletionTimestamp ||
    !jsonEqual(old.labels, next.labels) ||
    !jsonEqual(old.annotations, next.annotations) ||
    !jsonEqual(old.finalizers, next.finalizers)
  );
}

/** Decides which events start a run. An event does so only if the last run had not accounted for it. */
export class Triggers {
  readonly owners = new Map<string, Owner>();
  readonly #kind: Kind;
  readonly #primary: KindCache;
  readonly #queue: WorkQueue<string>;
  readonly #clock: Clock;

  constructor(primary: KindCache, queue: WorkQueue<string>) {
    this.#kind = primary.spec.kind;
    this.#primary = primary;
    this.#queue = queue;
    this.#clock = queue.clock;
  }

  ownerOf(key: string): Owner {
    return getOrCreate(this.owners, key, () => new Owner(key));
  }

  enqueue({ name, namespace }: ObjectRef): void {
    if (this.#kind.scope === "Cluster") return this.#start(this.ownerOf(name), ENQUEUED);
    if (!namespace) throw new TypeError(`enqueue needs the namespace of ${this.#kind.kind} ${name}.`);
    if (this.#primary.covers(namespace)) this.#start(this.ownerOf(keyOf({ name, namespace })), ENQUEUED);
  }

  forResources(): EventHandler<StoredObject> {
    const ownerOf = ({ metadata }: StoredObject): Owner => this.ownerOf(keyOf(metadata));
    return {
      add: (object, { initial }) => this.#start(ownerOf(object), initial ? STARTED : CREATED),
      // The run that follows finds nothing, and frees the resource's memory and timer.
      delete: (object) => this.#start(ownerOf(object), DELETED),
      update: (old, object) => {
        if (old === object || !matters(old.metadata, object.metadata)) return;
        const owner = ownerOf(object);
        const ref = { name: object.metadata.name, namespace: object.metadata.namespace };
        const deleting = old.metadata.deletionTimestamp !== object.metadata.deletionTimestamp;
        const newSpec =
          this.#kind.statusShape?.subresource !== false && old.metadata.generation !== object.metadata.generation;
        this.#afterRun(owner, () => {
          if (this.#primary.peek(ref)?.metadata.resourceVersion === owner.version) return;
          if (newSpec && owner.hotLoop && !owner.hotLoop.rewritesSelf) owner.hotLoop.holdUntilMs = 0;
          this.#start(owner, deleting ? DELETED : CHANGED);
        });
      },
    };
  }

  forWatched(watched: Watched, owned: boolean): EventHandler<StoredObject> {
    const notice = (
      object: StoredObject,
      old: StoredObject | undefined,
      what: "appeared" | "changed" | "went",
    ): void => {
      const owners = new Set(watched.readersOf(object, what !== "went"));
      for (const version of owned ? [object, old] : []) {
        const owner = version && this.#controllerOf(version);
        if (owner) owners.add(owner);
      }
      const ref = { name: object.metadata.name, namespace: object.metadata.namespace };
      const id = readId(watched, keyOf(ref));
      for (const owner of owners) {
        this.#afterRun(owner, () => {
          const latest = watched.cache.peek(ref);
          const missed =
            latest && owner.lists?.some((list) => list.watched === watched && isMissedBy(list.read, latest));
          if (!missed && latest?.metadata.resourceVersion === owner.reads?.get(id)?.version) return;
          this.#start(owner, { text: `${describe(object, { name: ref.name })} ${what}`, byChange: true });
        });
      }
    };
    return {
      // Every resource is queued at the start in any case.
      add: (object, { initial }) => initial || notice(object, undefined, "appeared"),
      update: (old, object) => old === object || notice(object, old, "changed"),
      delete: (object) => notice(object, undefined, "went"),
    };
  }

  #controllerOf(child: StoredObject): Owner | undefined {
    const reference = controllerOf(child);
    if (!reference || !sameKind(reference, this.#kind)) return undefined;
    const namespace = this.#kind.scope === "Namespaced" ? child.metadata.namespace : undefined;
    return this.owners.get(keyOf({ name: reference.name, namespace }));
  }

  /** The echo of a write can arrive before its reply, so an event during a run is judged at the run's end. */
  #afterRun(owner: Owner, check: () => void): void {
    if (owner.deferred) owner.deferred.push(check);
    else check();
  }

  #start(owner: Owner, trigger: Trigger): void {
    if (!owner.trigger || trigger === DELETED) owner.trigger = trigger;
    const delayMs = trigger.byChange && owner.hotLoop ? owner.hotLoop.holdUntilMs - this.#clock.elapsedMs() : 0;
    this.#queue.add(owner.key, { priority: trigger === STARTED ? BACKLOG_PRIORITY : 0, delayMs });
  }
}
