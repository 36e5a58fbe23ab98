// One run of one resource with no queue and no watch, as a process that has just started would make it.
import { Done, type Result } from "../queue/result.js";
import { kindId } from "../resource/kind.js";
import { keyOf, type StoredObject } from "../resource/metadata.js";
import type { Definition } from "./define/definition.js";
import { needOf, reportFilterFailure, requeueIfSuperseded } from "./dispatcher.js";
import { type ExternalsHost, startExternals } from "./externals/contract.js";
import type { Ending } from "./run-launcher.js";
import { perform, replaceRetiredFinalizers } from "./run/perform-run.js";
import { Run, type RunEnvironment } from "./run/run.js";
import { ResourceState } from "./tracking/resource-state.js";
import { declaredKinds, WatchedKind } from "./tracking/watched-kind.js";

export interface SingleRun {
  readonly ending: Ending;
  /** Whether the controller leaves the resource out. Its retired finalizers are replaced all the same. */
  readonly isLeftOut: boolean;
  readonly run: Pick<Run, "journal" | "reads">;
}

export const NO_LISTENER = { unsubscribed: () => undefined, presenceChanged: () => undefined };

/** `claims` says where to read who holds the keys of outside things. It never rejects. A resource that is being deleted and holds the finalizer is taken to have passed the filter before. */
export async function runOnce(
  definition: Definition,
  environment: Omit<RunEnvironment, "definition" | "watched" | "externals">,
  object: StoredObject,
  claims: Pick<ExternalsHost, "client" | "recordsNamespace"> = { client: undefined, recordsNamespace: "" },
): Promise<SingleRun> {
  const watched = new Map(
    declaredKinds(definition).map((kind) => [kindId(kind), new WatchedKind(kind, definition, NO_LISTENER)]),
  );
  const externals = startExternals({ ...claims, definition, isDry: true, limiters: new Map(), wake: () => undefined });
  const run = new Run(
    { ...environment, definition, watched, externals },
    new ResourceState(keyOf(object.metadata)),
    object,
  );
  const need = needOf(definition, object);
  const work = async (): Promise<Result> => {
    if (need.is === "nothing") return Done;
    if (need.is === "unknown") return reportFilterFailure(run.env, object, need.error);
    if (need.is === "retired-finalizers") return replaceRetiredFinalizers(run);
    return perform(run, () => undefined).catch(requeueIfSuperseded);
  };
  const ending = await work().then(
    (result): Ending => ({ is: "result", result }),
    (error: unknown): Ending => ({ is: "failure", error }),
  );
  return { ending, isLeftOut: need.is === "nothing" || need.is === "retired-finalizers", run };
}
