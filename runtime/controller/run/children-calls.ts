// `ctx.apply`, `ctx.keep`, `ctx.generateSecret` and `ctx.prune`. A child has an owner reference where one can reach it,
// and is otherwise in the resource's inventory.
import type { MaybePromise } from "../../core/async.js";
import type { Kind, ObjectInit } from "../../resource/kind.js";
import { Secret } from "../../resource/kinds.generated.js";
import type { ObjectRef, StoredObject } from "../../resource/metadata.js";
import type { ChildOptions } from "../define/context-types.js";
import type { PruneOptions } from "../define/dynamic-kinds.js";
import type { Run } from "./run.js";

export function applyDeclared(
  run: Run,
  kind: Kind,
  given: ObjectInit,
  options: ChildOptions = {},
): Promise<StoredObject> {
  const { inventory, children } = run;
  if (!inventory) return children.apply(kind, given, options);
  const ref = children.beforeApply(() => {
    const { name = run.object.metadata.name, namespace } = given.metadata ?? {};
    const located = run.locate("owns", kind, { name, namespace });
    inventory.want(kind, located, "applied");
    return located;
  });
  return inventory.takes(kind, ref) ? inventory.apply(kind, ref, given, options) : children.apply(kind, given, options);
}

export function keepDeclared(run: Run, kind: Kind, given: string | ObjectRef): void {
  run.children.keep(kind, given);
  run.inventory?.want(kind, run.resolve(kind, given), "kept");
}

export async function generateDeclared(
  run: Run,
  given: string | ObjectRef,
  key: string,
  make: () => MaybePromise<string>,
): Promise<string> {
  run.inventory?.want(Secret, run.locate("owns", Secret, given), "kept");
  return run.children.generateSecret(given, key, make);
}

/** Each part goes on to the next only if it knows what the run wants of it. */
export function pruneAll(run: Run, options: PruneOptions = {}): Promise<void> {
  const { children, inventory, externals } = run;
  const pruneReferenced = (): Promise<void> => children.prune(options);
  const pruneChildren = (): Promise<void> => inventory?.prune(options, pruneReferenced) ?? pruneReferenced();
  return externals?.prune(pruneChildren) ?? pruneChildren();
}
