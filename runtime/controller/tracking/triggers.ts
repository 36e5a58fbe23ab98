// Event in, queued key out. Every run that is not a retry or a timer starts here, in `#start`.
// Promise: no change that a run depends on is lost, and the echo of a run's own write starts no run.
// Race: events lag behind the caches, which also hold our own writes. So an event only says where to look. What is
// judged is the cache's latest state, against what the last run accounted for.
import type { Cache, Cluster } from "../../cache/cluster.js";
import { jsonEqual } from "../../core/json.js";
import type { EventHandler } from "../../informer/options.js";
import { BACKLOG_PRIORITY, type WorkQueue } from "../../queue/work-queue.js";
import { type Kind, sameKind } from "../../resource/kind.js";
import {
  compareVersions,
  contentOf,
  controllerOf,
  describe,
  keyOf,
  type ObjectRef,
  refOf,
  type StoredMeta,
  type StoredObject,
} from "../../resource/metadata.js";
import type { Definition } from "../define/definition.js";
import type { PendingFinalizations } from "./pending-finalizations.js";
import type { ResourceState, ResourceStates } from "./resource-state.js";
import type { Trigger } from "./trigger.js";
import type { WatchedKind } from "./watched-kind.js";

const STARTED: Trigger = { is: "started" };
const CREATED: Trigger = { is: "created" };
const CHANGED: Trigger = { is: "changed" };
const DELETED: Trigger = { is: "deleted" };
const ENQUEUED: Trigger = { is: "enqueued" };

/** What one controller knows of its resources between runs. The triggers fill it, and the dispatcher works it off. */
export interface Tracking {
  readonly states: ResourceStates;
  readonly pendingFinalizations: PendingFinalizations;
  readonly queue: WorkQueue<string>;
}

type Caches = Pick<Cluster, "resources" | "cache">;

/**
 * A change to the status alone starts no run. The exceptions are a kind without generations, where it cannot be told
 * apart, and a restore that has taken the status back.
 */
function matters(old: StoredMeta, next: StoredMeta): boolean {
  return (
    next.generation === undefined ||
    compareVersions(next.resourceVersion, old.resourceVersion) < 0 ||
    old.generation !== next.generation ||
    old.deletionTimestamp !== next.deletionTimestamp ||
    !jsonEqual(old.labels, next.labels) ||
    !jsonEqual(old.annotations, next.annotations) ||
    !jsonEqual(old.finalizers, next.finalizers)
  );
}

export class Triggers {
  readonly #kind: Kind;
  readonly #caches: Caches;
  readonly #states: ResourceStates;
  readonly #pending: PendingFinalizations;
  readonly #queue: WorkQueue<string>;

  constructor(caches: Caches, { states, pendingFinalizations, queue }: Tracking) {
    this.#kind = caches.resources.spec.kind;
    this.#caches = caches;
    this.#states = states;
    this.#pending = pendingFinalizations;
    this.#queue = queue;
  }

  /** The resource that the user's code means by what it gave to `enqueue`. */
  resolve({ name, namespace }: ObjectRef): ObjectRef {
    if (this.#kind.scope === "Cluster") return { name };
    if (!namespace) throw new TypeError(`enqueue needs the namespace of ${this.#kind.kind} ${name}.`);
    return { name, namespace };
  }

  /** For an event from outside the cluster. */
  enqueue(given: ObjectRef): void {
    const ref = this.resolve(given);
    if (this.#caches.resources.covers(ref.namespace)) this.#start(this.#stateOf(ref), ENQUEUED);
  }

  /** An optional kind has come or gone. That is rare, so every resource runs again, whether or not it had asked. */
  kindChanged(kind: Kind): void {
    const text = `${kind.kind} is ${this.#caches.cache(kind).isServed ? "now" : "no longer"} served`;
    this.#startAll(text);
  }

  /** A run in another namespace may have waited to read this one too. */
  becameReadable(kind: Kind, namespace: string | undefined): void {
    const isConcerned = ({ key, reachesOut }: ResourceState): boolean =>
      reachesOut || refOf(key).namespace === namespace;
    this.#startAll(`${kind.kind} can now be read in ${namespace}`, isConcerned);
  }

  namespacesChanged(text: string): void {
    this.#startAll(text, ({ reachesOut }) => reachesOut);
  }

  /** The resource has become this process's to work on. */
  assigned(key: string): void {
    this.#start(this.#states.track(key), STARTED);
  }

  /** Something that this resource uses has come or gone, such as a kind or a cluster. */
  usedChanged(key: string, text: string): void {
    const state = this.#states.find(key);
    if (state) this.#start(state, { is: "kind", text });
  }

  /** Handles the events of the controller's own kind. */
  forResources({ runOnStatusChange }: Pick<Definition, "runOnStatusChange">): EventHandler<StoredObject> {
    return {
      add: ({ metadata }, { initial }) => this.#start(this.#stateOf(metadata), initial ? STARTED : CREATED),
      update: (old, object) => {
        if (old !== object && (runOnStatusChange || matters(old.metadata, object.metadata))) {
          this.#resourceChanged(old, object);
        }
      },
      delete: (lastState, { finalStateUnknown }) => {
        const list = this.#caches.resources.wasRestored(lastState.metadata.namespace) ? "restore" : "list";
        const evidence = finalStateUnknown ? list : "event";
        this.#pending.vanished({ lastState, evidence, atMs: this.#queue.clock.elapsedMs() });
        // Even if nothing is owed, the dispatcher must free the resource's memory and timer.
        this.#start(this.#stateOf(lastState.metadata), DELETED);
      },
    };
  }

  /** Handles the events of a kind that the controller declared. With a cache that is watched `onDemand`, only readers hear. */
  forWatched(watched: WatchedKind, onDemand?: Cache): EventHandler<StoredObject> {
    const source = {
      watched,
      cache: onDemand ?? this.#caches.cache(watched.kind),
      tellsParents: watched.isOwned && !onDemand,
    };
    return {
      add: (object, { initial }) => {
        // No run reads a cache before its first list.
        if (!initial) this.#dependencyChanged(source, "appeared", object);
      },
      update: (old, object) => {
        if (old !== object) this.#dependencyChanged(source, "changed", object, old);
      },
      delete: (object) => this.#dependencyChanged(source, "deleted", object),
    };
  }

  #startAll(text: string, isConcerned: (state: ResourceState) => boolean = () => true): void {
    const states = this.#states.keys().map((key) => this.#states.track(key));
    for (const state of states.filter(isConcerned)) this.#start(state, { is: "kind", text });
  }

  #resourceChanged(before: StoredObject, after: StoredObject): void {
    const [old, next] = [before.metadata, after.metadata];
    const ref = { name: next.name, namespace: next.namespace };
    const state = this.#stateOf(ref);
    const trigger = old.deletionTimestamp === next.deletionTimestamp ? CHANGED : DELETED;
    // Without a status subresource, a status write raises the generation too.
    const hasNewSpec = old.generation !== next.generation && !jsonEqual(contentOf(before), contentOf(after));
    state.whenIdle(`${trigger.is}${hasNewSpec ? " spec" : ""}`, () => {
      if (!this.#caches.resources.covers(ref.namespace) || state.hasSeen(this.#caches.resources.peek(ref))) return;
      if (hasNewSpec) state.specChanged();
      this.#start(state, trigger);
    });
  }

  #dependencyChanged(
    { watched, cache, tellsParents }: { watched: WatchedKind; cache: Cache; tellsParents: boolean },
    how: "appeared" | "changed" | "deleted",
    object: StoredObject,
    old?: StoredObject,
  ): void {
    const { kind } = watched;
    const { name, namespace } = object.metadata;
    const ref = { name, namespace };
    const id = watched.idOf(ref);
    const latest = cache.peek(ref);
    const readers = [...watched.readersOf(object), ...(latest ? watched.listersMissing(latest) : [])];
    const parents = tellsParents ? [...this.#parentKeyOf(object), ...this.#parentKeyOf(old)] : [];
    for (const key of new Set([...readers.map(({ resourceKey }) => resourceKey), ...parents])) {
      const state = this.#states.find(key);
      state?.whenIdle(id, () => {
        if (!cache.covers(namespace) || state.hasSeenDependency(watched, ref, cache.peek(ref))) return;
        this.#start(state, { is: "dependency", id, text: `${describe(kind, { name })} ${how}` });
      });
    }
  }

  /** The key of the resource that controls this child, if it is of our kind. */
  #parentKeyOf(child: StoredObject | undefined): [string] | [] {
    const reference = child && controllerOf(child);
    if (!reference || !sameKind(reference, this.#kind)) return [];
    const namespace = this.#kind.scope === "Namespaced" ? child.metadata.namespace : undefined;
    return [keyOf({ name: reference.name, namespace })];
  }

  #stateOf(ref: ObjectRef): ResourceState {
    return this.#states.track(keyOf(ref));
  }

  #start(state: ResourceState, trigger: Trigger): void {
    state.request(trigger);
    const delayMs = state.delayMs(trigger, this.#queue.clock.elapsedMs());
    this.#queue.add(state.key, { priority: trigger.is === "started" ? BACKLOG_PRIORITY : 0, delayMs });
  }
}
