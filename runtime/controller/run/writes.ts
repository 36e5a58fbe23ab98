// A run's writes other than applies: to the kinds in `writes`, and deleting a child.
// Promise: an object outside what was declared is not changed. It is judged as the server has it, and the write is
// guarded by that version.
import type { DeleteOptions } from "../../client/options.js";
import { TerminalError } from "../../core/errors.js";
import { cachedForm } from "../../informer/cached-form.js";
import { type Draft, type Kind, kindId, objectId, type ObjectInit, sameKind } from "../../resource/kind.js";
import { StatefulSet } from "../../resource/kinds.generated.js";
import { controllerOf, describe, keyOf, type ObjectRef, type StoredObject } from "../../resource/metadata.js";
import { selectorMatcher } from "../../resource/selector.js";
import { DEFAULT_BACKOFF } from "../../retry/backoff.js";
import { retryOnConflict } from "../../retry/retry.js";
import { forgetChildren } from "../children/remove-from-record.js";
import { RECREATING } from "../children/recreate/recreate.js";
import { hidingOurLabel, withoutOurLabel } from "../children/desired-child.js";
import { assertResourceUnchanged, deleting, readResource } from "../children/resource-unchanged.js";
import type { WriteVerb } from "../define/declared-kinds.js";
import { Waiting } from "../define/early-exits.js";
import { ifServed } from "./optional-kinds.js";
import type { Phase } from "./outcome.js";
import type { Run } from "./run.js";

const DELETE_RETRY_MS = 500;

type Change = (draft: Draft<StoredObject>) => boolean | void;
type Ref = string | ObjectRef;

type Test = (object: ObjectInit) => boolean;

/** The selectors of those entries of `writes` that allow the verb. */
function selectorsFor({ definition }: Run, kind: Kind, verb: WriteVerb): string[] {
  const entries = definition.writes.filter(
    (entry) => kindId(entry.kind) === kindId(kind) && entry.verbs.includes(verb),
  );
  return entries.map(({ labelSelector }) => labelSelector);
}

function matchingAny(selectors: readonly string[]): Test {
  return ({ metadata }) => selectors.some((selector) => selectorMatcher(selector)(metadata?.labels));
}

/** Returns the function that throws for an object to which the verb may not be done. */
function checkFor(run: Run, kind: Kind, verb: WriteVerb, ref: ObjectRef): (object: ObjectInit) => void {
  const selectors = selectorsFor(run, kind, verb);
  if (selectors.length === 0) {
    throw new TerminalError(`Add "${verb}" to the verbs of ${kind.kind} in the controller's writes.`);
  }
  return (object) => {
    if (matchingAny(selectors)(object)) return;
    // Adding the labels must start the next run.
    if (verb !== "create") run.dependOn(kind, ref, run.cluster.cache(kind).peek(ref));
    const why = `it lacks the labels ${selectors.join(" or ")}, to which writes limits this controller`;
    throw new TerminalError(`Will not ${verb} ${describe(kind, ref)}: ${why}.`);
  };
}

export async function createObject(run: Run, kind: Kind, object: ObjectInit): Promise<StoredObject> {
  const { name = "", namespace: given } = object.metadata ?? {};
  const { namespace } = run.locate("writes", kind, { name, namespace: given });
  run.cluster.cache(kind).assertCovers(namespace);
  checkFor(run, kind, "create", { name, namespace })(object);
  const create = (): Promise<StoredObject> =>
    run.cluster.client.create(kind, { ...object, metadata: { ...object.metadata, namespace } });
  return cachedForm(kind, await ifServed(run, "writes", kind, create));
}

/**
 * If the object is missing, it subscribes, so that the resource runs again when that appears. It does not subscribe to one
 * that exists, since two resources that update it would then start each other's runs without end.
 */
export function updateObject(run: Run, kind: Kind, given: Ref, change: Change): Promise<StoredObject | undefined> {
  return run.writeDeclared("writes", kind, given, async (ref) => {
    const check = checkFor(run, kind, "update", ref);
    const known = run.cluster.cache(kind).peek(ref);
    if (!known) run.dependOn(kind, ref, known);
    const checkedChange: Change = (draft) => {
      check(draft);
      return hidingOurLabel(change)(draft);
    };
    const updated = await ifServed(run, "writes", kind, () => run.cluster.client.update(kind, ref, checkedChange));
    if (!updated) run.dependOn(kind, ref, known);
    return updated && withoutOurLabel(updated);
  });
}

/** A child that the user's code deletes leaves the record, so that an apply makes it again. */
export async function deleteObject(
  run: Run,
  phase: Phase,
  kind: Kind,
  given: Ref,
  options: DeleteOptions = {},
): Promise<boolean> {
  const ref = run.resolve(kind, given);
  const id = objectId(kind, ref);
  if (phase === "reconcile" && sameKind(kind, StatefulSet) && run.record.known().replacements?.[id]) {
    run.runAgainAfter(DELETE_RETRY_MS);
    throw new Waiting(RECREATING, `${describe(kind, ref)} is deleted once it has adopted its pods`);
  }
  const existed = await deleteDeclared(run, phase, kind, ref, options);
  if (!options.dryRun) await forgetChildren(run, (other) => other === id);
  return existed;
}

async function deleteDeclared(
  run: Run,
  phase: Phase,
  kind: Kind,
  given: Ref,
  options: DeleteOptions,
): Promise<boolean> {
  const isOwned = run.definition.owns.some((owned) => kindId(owned) === kindId(kind));
  const ref = run.locate(isOwned ? "owns" : "writes", kind, given);
  const { client } = run.cluster;
  const cache = run.cluster.cache(kind);
  cache.assertCovers(ref.namespace);
  const selectors = selectorsFor(run, kind, "delete");
  const { inventory } = run;
  const isListed =
    isOwned && inventory?.takes(kind, ref) && inventory.refsOf(kind).some((it) => keyOf(it) === keyOf(ref));
  if (inventory && isListed) return inventory.delete(kind, ref, options);
  if (selectors.includes("")) return client.delete(kind, ref, options);

  const check = isOwned && selectors.length === 0 ? undefined : checkFor(run, kind, "delete", ref);
  const attempt = async (): Promise<boolean> => {
    const live = await client.get(kind, ref, { signal: options.signal });
    if (!live) return false;
    if (isOwned && controllerOf(live)?.uid === run.object.metadata.uid) {
      if (phase === "reconcile") assertResourceUnchanged(run, await readResource(run), deleting(kind, live));
    } else if (check) {
      check(live);
    } else {
      const fix = "To delete others, list the kind in writes.";
      throw new TerminalError(
        `Will not delete ${describe(kind, ref)}: it is no child of this ${run.object.kind}. ${fix}`,
      );
    }
    const { uid, resourceVersion } = live.metadata;
    const wanted = options.preconditions;
    const preconditions = { uid: wanted?.uid ?? uid, resourceVersion: wanted?.resourceVersion ?? resourceVersion };
    return client.delete(kind, ref, { ...options, preconditions });
  };
  return retryOnConflict(attempt, { backoff: DEFAULT_BACKOFF, ...client.waits(options.signal) });
}
