// What a controller remembers of each resource between runs.
// Promise: an event starts a run only if the last run had not accounted for it.
// Race: the echo of a write can arrive before its reply. So an event during a run is judged when the run has ended.
import { getOrCreate } from "../../core/collections.js";
import { StatusMemory } from "../../reconcile/status-memory.js";
import { objectId } from "../../resource/kind.js";
import type { ObjectRef, StoredObject } from "../../resource/metadata.js";
import { AppliedChildren } from "../children/applied-children.js";
import { PostponedSteps } from "../children/postponed-steps.js";
import { accountedVersion, type Dependencies, type OwnWrite, type Version } from "./dependencies.js";
import { FailureStreak } from "./failure-streak.js";
import { HotLoop, type Loop, type RunRecord } from "./hot-loop.js";
import { isByChange, TIMER, type Trigger } from "./trigger.js";
import type { WatchedKind } from "./watched-kind.js";

type Activity =
  | { readonly is: "idle" }
  | { readonly is: "running"; readonly object: StoredObject; readonly checks: Map<string, () => void> };

const IDLE: Activity = { is: "idle" };

/** One resource. Its parts are made on first use, since a simple controller of many resources needs few of them. */
export class ResourceState {
  readonly key: string;
  #activity = IDLE;
  #trigger = TIMER;
  #uid: string | undefined;
  /** The version of the resource itself that the last run accounted for. */
  #version: Version;
  #dependencies: Dependencies | undefined;
  #applied: AppliedChildren | undefined;
  #status: StatusMemory | undefined;
  #hotLoop: HotLoop | undefined;
  #postponedSteps: PostponedSteps | undefined;
  #reachesOut = false;
  #areReferencesChecked = false;
  #failures: FailureStreak | undefined;
  #thingProgress: Map<string, object> | undefined;

  constructor(key: string) {
    this.key = key;
  }

  get applied(): AppliedChildren {
    this.#applied ??= new AppliedChildren();
    return this.#applied;
  }

  get status(): StatusMemory {
    this.#status ??= new StatusMemory();
    return this.#status;
  }

  get postponedSteps(): PostponedSteps {
    this.#postponedSteps ??= new PostponedSteps();
    return this.#postponedSteps;
  }

  get thingProgress(): Map<string, object> {
    this.#thingProgress ??= new Map();
    return this.#thingProgress;
  }

  /** Whether a run has asked for anything outside the resource's namespace. */
  get reachesOut(): boolean {
    return this.#reachesOut;
  }

  reachedOut(): void {
    this.#reachesOut = true;
  }

  /** Whether a run has seen to the version in its children's owner references, which cannot change while we lead. */
  get areReferencesChecked(): boolean {
    return this.#areReferencesChecked;
  }

  checkingReferences(): void {
    this.#areReferencesChecked = true;
  }

  doubtReferences(): void {
    this.#areReferencesChecked = false;
  }

  /** Whether the last run was of this very object, and not of an earlier one of its name. */
  isOf(object: StoredObject): boolean {
    return this.#uid === object.metadata.uid;
  }

  hasSeen(latest: StoredObject | undefined): boolean {
    return this.#version === latest?.metadata.resourceVersion;
  }

  hasSeenDependency(watched: WatchedKind, ref: ObjectRef, latest: StoredObject | undefined): boolean {
    return this.#dependencies ? this.#dependencies.accountsFor(watched, ref, latest) : latest === undefined;
  }

  /** How long a run for this trigger must wait, because the resource is in a hot loop. */
  delayMs(trigger: Trigger, nowMs: number): number {
    return this.#hotLoop && isByChange(trigger) ? this.#hotLoop.delayMs(nowMs) : 0;
  }

  /** Triggers that share a run are reported as the first of them, or as a delete. */
  request(trigger: Trigger): void {
    if (this.#trigger === TIMER || trigger.is === "deleted") this.#trigger = trigger;
    // A kind or a namespace that has come may hold more children.
    if (trigger.is === "kind") this.doubtReferences();
  }

  isSlowed(nowMs: number): boolean {
    return (this.#hotLoop?.delayMs(nowMs) ?? 0) > 0;
  }

  /** Takes a run that a change had started. Returns a loop the first time that it finds one. */
  observeForLoop(record: RunRecord, nowMs: number): Loop | undefined {
    if (record.rewrites.length + record.made.length > 0) this.#hotLoop ??= new HotLoop();
    return this.#hotLoop?.observe(record, nowMs);
  }

  specChanged(): void {
    this.#hotLoop?.specChanged();
  }

  /** Makes the check now, or when the run that is on has ended. Only the latest check of each subject waits. */
  whenIdle(subject: string, check: () => void): void {
    if (this.#activity.is === "running") this.#activity.checks.set(subject, check);
    else check();
  }

  /** Returns why the run starts. */
  beginRun(object: StoredObject): Trigger {
    if (!this.isOf(object)) this.release();
    const trigger = this.#trigger;
    this.#trigger = TIMER;
    this.#uid = object.metadata.uid;
    this.#activity = { is: "running", object, checks: new Map() };
    this.workFrom(object);
    return trigger;
  }

  /** The run goes on from this state of the resource. */
  workFrom(object: StoredObject): void {
    this.#version = object.metadata.resourceVersion;
  }

  /** The run's reads take the place of the earlier ones. An unfinished run only adds to them. */
  replaceDependencies(reads: Dependencies | undefined, { finished }: { readonly finished: boolean }): void {
    if (finished) this.#gotToEnd(reads);
    if (!finished && !reads) return;
    if (!finished && this.#dependencies) reads?.inherit(this.#dependencies);
    this.#dependencies?.release();
    this.#dependencies = reads;
    this.#applied?.keepOnly((id) => reads?.has(id) ?? false);
  }

  /** A write to the resource itself. A controller that reads its own kind may also have it as a dependency. */
  accountFor(write: OwnWrite): void {
    this.#version = accountedVersion(this.#version, write);
    this.#dependencies?.accountFor(objectId(write.after, write.after.metadata), write);
  }

  /** Returns whether the failure is to be reported. */
  failed(nowMs: number): boolean {
    this.#failures ??= new FailureStreak(nowMs);
    return this.#failures.failed(nowMs);
  }

  succeeded(): void {
    this.#failures = undefined;
  }

  endRun(): void {
    const ended = this.#activity;
    this.#activity = IDLE;
    if (ended.is === "running") for (const check of ended.checks.values()) check();
  }

  /** Frees all that was kept for an object that has gone. */
  release(): void {
    this.#dependencies?.release();
    this.#uid = undefined;
    this.#version = undefined;
    this.#dependencies = undefined;
    this.#applied = undefined;
    this.#status = undefined;
    this.#hotLoop = undefined;
    this.#postponedSteps = undefined;
    this.#thingProgress = undefined;
    this.#failures = undefined;
    this.doubtReferences();
  }

  /** A run that depends on nothing has no children, and so its resource need not be remembered. */
  #gotToEnd(reads: Dependencies | undefined): void {
    const activity = this.#activity;
    this.#postponedSteps = reads && activity.is === "running" ? new PostponedSteps(activity.object) : undefined;
  }
}

/** The states of one controller's resources, by key. */
export class ResourceStates {
  readonly #states = new Map<string, ResourceState>();

  count(test: (state: ResourceState) => boolean): number {
    let found = 0;
    for (const state of this.#states.values()) if (test(state)) found++;
    return found;
  }

  keys(): string[] {
    return [...this.#states.keys()];
  }

  find(key: string): ResourceState | undefined {
    return this.#states.get(key);
  }

  /** Makes one if there is none. */
  track(key: string): ResourceState {
    return getOrCreate(this.#states, key, () => new ResourceState(key));
  }

  forget(key: string): void {
    this.#states.get(key)?.release();
    this.#states.delete(key);
  }
}
