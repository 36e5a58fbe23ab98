import { TerminalError } from "../../core/errors.js";
import { isConflict } from "../../core/predicates.js";
import { cachedForm } from "../../informer/cached-form.js";
import { type Kind, type ObjectInit, sameKind } from "../../resource/kind.js";
import { controllerOf, describe, keyOf, type ObjectRef, type StoredObject } from "../../resource/metadata.js";
import { dryRunCreate, waitUntilGone } from "../../workloads/strategies/replace-steps.js";
import { answerFingerprint, APPLIED_BY, type ChildBody, childBody, fingerprint } from "./body.js";
import { explainRefusal, guardFailed, immutableFields } from "./refusals.js";
import type { ChildOptions } from "../define/context-types.js";
import { type Applied, readId, type Watched } from "../tracking/resource-state.js";
import { type Run, Superseded, Waiting } from "../run/run.js";

const MAX_ATTEMPTS = 6;
/** The server ignores a version when the object is absent, and no real object has this one. So it means create-only. */
const ONLY_IF_ABSENT = { resourceVersion: "1" };

interface Child {
  readonly kind: Kind;
  readonly ref: ObjectRef;
  readonly id: string;
  readonly watched: Watched;
}

/** A run's `apply`, `keep` and `prune`. */
export class Children {
  readonly #run: Run;
  readonly #applied = new Set<string>();
  #unfinished = 0;

  constructor(run: Run) {
    this.#run = run;
  }

  async apply(kind: Kind, given: ObjectInit, options: ChildOptions = {}): Promise<StoredObject> {
    // A failure leaves the count raised, which keeps `prune` from deleting the child that failed.
    this.#unfinished++;
    const { object: owner } = this.#run;
    const child = this.#claim(kind, {
      name: given.metadata?.name ?? owner.metadata.name,
      namespace: given.metadata?.namespace,
    });
    if (this.#applied.has(child.id)) {
      throw new TerminalError(
        `${describe(kind, child.ref)} was applied twice in one run. Give each child its own name.`,
      );
    }
    this.#applied.add(child.id);
    if (options.recreate && !sameKind(kind, { apiVersion: "batch/v1", kind: "Job" }))
      throw new TerminalError("recreate is only for Jobs.");
    const object = await this.#converge(
      child,
      childBody(this.#run.env.definition.name, owner, kind, child.ref, given, options),
      options,
    );
    this.#unfinished--;
    return object;
  }

  keep(kind: Kind, given: string | ObjectRef): void {
    const { watched, ref } = this.#claim(kind, given);
    this.#run.subscribe(watched, ref, watched.cache.peek(ref));
  }

  async prune({
    persistentVolumeClaims = false,
  }: { readonly persistentVolumeClaims?: boolean | undefined } = {}): Promise<void> {
    const run = this.#run;
    if (this.#unfinished > 0)
      throw new Error("prune was refused, because an apply in this run failed or has not been awaited.");
    for (const kind of run.env.definition.owns) {
      if (kind.apiVersion === "v1" && kind.kind === "PersistentVolumeClaim" && !persistentVolumeClaims) continue;
      const watched = run.watchedFor(kind, "owns");
      for (const object of watched.cache.controlledBy(run.object.metadata.uid)) {
        const ours = (object.metadata.annotations?.[APPLIED_BY] ?? run.env.definition.name) === run.env.definition.name;
        if (ours && !run.childIds?.has(readId(watched, keyOf(object.metadata)))) await this.#delete(watched, object);
      }
    }
  }

  #claim(kind: Kind, given: string | ObjectRef): Child {
    const watched = this.#run.watchedFor(kind, "owns");
    const ref = this.#run.resolve(kind, given);
    const id = readId(watched, keyOf(ref));
    (this.#run.childIds ??= new Set()).add(id);
    return { kind, ref, id, watched };
  }

  async #converge(child: Child, body: ChildBody, options: ChildOptions): Promise<StoredObject> {
    const run = this.#run;
    const { kind, ref, id, watched } = child;
    const { cache } = watched;
    const sent = fingerprint(body);
    let current = cache.peek(ref);
    const read = run.subscribe(watched, ref, current);
    for (let attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
      if (current && controllerOf(current)?.uid !== run.object.metadata.uid)
        await this.#assertAdoptable(child, current, options);
      const known = run.owner.applied?.get(id);
      if (current && known?.sent === sent && isAsAnswered(known, current, body)) return known.object ?? current;

      this.#assertOwnerStays(run.env.primary.peek(run.object.metadata));
      const guards = current
        ? { uid: current.metadata.uid, resourceVersion: current.metadata.resourceVersion }
        : ONLY_IF_ABSENT;
      try {
        const answer = cachedForm(
          kind,
          await run.client.apply(kind, { ...body, metadata: { ...body.metadata, ...guards } }, { force: true }),
        );
        const version = answer.metadata.resourceVersion;
        const object = cache.spec.metadataOnly ? answer : undefined;
        (run.owner.applied ??= new Map()).set(id, { sent, answered: answerFingerprint(answer, body), version, object });
        // The echo of this write starts no run, unless the run had worked from an older state of the child.
        if (read.version === current?.metadata.resourceVersion) read.version = version;
        if (known && !current) run.rewrites.push({ id, before: undefined, after: answer, status: false });
        run.noteRewrite(id, current, object ? cache.peek(ref) : answer);
        return answer;
      } catch (error) {
        if (!guardFailed(error)) {
          if (!current || !options.recreate || immutableFields(error).length === 0)
            throw explainRefusal(kind, ref, error);
          await this.#makeWay(child, current, body);
        }
      }
      const live = await run.client.get(kind, ref);
      if (live) cache.noteLive(live);
      current = live && cachedForm(kind, live, cache.spec.metadataOnly);
    }
    throw new Superseded(`${describe(kind, ref)} kept changing while it was being applied`);
  }

  /** The owner is the durable record of the new Job: after a crash at any point, its next run creates it. */
  async #makeWay(
    { kind, ref }: Child,
    { metadata: { uid, resourceVersion } }: StoredObject,
    body: ChildBody,
  ): Promise<void> {
    const { client } = this.#run;
    await dryRunCreate(client, kind, body).catch((error) => Promise.reject(explainRefusal(kind, ref, error)));
    try {
      await client.delete(kind, ref, { preconditions: { uid, resourceVersion } });
    } catch (error) {
      if (isConflict(error)) return;
      throw error;
    }
    if (!(await waitUntilGone(client, kind, ref, uid, { limitMs: 2000 }))) {
      throw new Waiting("Recreating", `the old ${describe(kind, ref)} is still being deleted`);
    }
  }

  async #assertAdoptable({ kind, ref }: Child, current: StoredObject, { adopt }: ChildOptions): Promise<void> {
    const { object: owner, client, env } = this.#run;
    const other = controllerOf(current);
    if (other && sameKind(other, owner) && other.name === owner.metadata.name) {
      throw new Waiting(
        "ChildConflict",
        `${describe(kind, ref)} still belongs to an earlier ${owner.kind} of this name`,
      );
    }
    if (!other) {
      // An orphaning delete looks the same, and adopting the child back would have it collected.
      this.#assertOwnerStays(await client.get(env.definition.kind, owner.metadata));
      if (adopt) return;
    }
    const whose = other ? `belongs to ${other.kind} ${other.name}` : `is not controlled by this ${owner.kind}`;
    const fix = other ? "Use another name." : "Delete it, use another name, or apply with { adopt: true }.";
    throw new TerminalError(`${describe(kind, ref)} exists and ${whose}, so it was left alone. ${fix}`);
  }

  #assertOwnerStays(latest: StoredObject | undefined): void {
    if (latest?.metadata.uid === this.#run.object.metadata.uid && !latest.metadata.deletionTimestamp) return;
    throw new Superseded("the resource is being deleted");
  }

  /** The version is a guard too: a child that has just been orphaned keeps its uid. */
  async #delete(watched: Watched, cached: StoredObject): Promise<void> {
    const run = this.#run;
    const { kind } = watched.cache.spec;
    let current: StoredObject | undefined = cached;
    for (let attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
      if (!current || current.metadata.deletionTimestamp || controllerOf(current)?.uid !== run.object.metadata.uid)
        return;
      this.#assertOwnerStays(run.env.primary.peek(run.object.metadata));
      const { uid, resourceVersion } = current.metadata;
      try {
        await run.client.delete(kind, cached.metadata, { preconditions: { uid, resourceVersion } });
        return;
      } catch (error) {
        if (!isConflict(error)) throw error;
        current = await run.client.get(kind, cached.metadata);
      }
    }
    throw new Superseded(`${describe(kind, cached.metadata)} kept changing while it was being pruned`);
  }
}

function isAsAnswered(known: Applied, current: StoredObject, body: ChildBody): boolean {
  if (known.version === current.metadata.resourceVersion) return true;
  if (known.object || known.answered !== answerFingerprint(current, body)) return false;
  known.version = current.metadata.resourceVersion;
  return true;
}
