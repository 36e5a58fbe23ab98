// What `ctx.cluster` gives. It only forwards, to the same code that serves `ctx`.
import { coveringCause, explainError, findCause, TerminalError } from "../../core/errors.js";
import { type Kind, kindId, type ObjectInit } from "../../resource/kind.js";
import { keyOf, type ObjectRef, type StoredObject } from "../../resource/metadata.js";
import { compareText } from "../../core/json.js";
import type { ChildOptions, ContextListOptions, RemoteCluster } from "../define/context-types.js";
import type { RemoteDefinition } from "../define/remote.js";
import type { ClusterChildren } from "../inventory/cluster-children.js";
import type { InventoryAccess } from "../inventory/remote-contract.js";
import { isInterruption } from "../inventory/side-by-side.js";
import { getObject, listObjects, type ReadingRun, requireObject } from "../run/reads.js";
import { declaredKinds } from "../tracking/watched-kind.js";

type AnyCluster = RemoteCluster<Kind, Kind, Kind, unknown>;

/** A refusal would otherwise read as if it came from the resource's own cluster. */
function namingCluster(secret: string, cause: unknown): unknown {
  if (isInterruption(cause) || findCause(cause, "Waiting")) return cause;
  const message = `In the cluster of ${secret}: ${explainError(cause)}`;
  const terminal = findCause<TerminalError>(cause, "TerminalError");
  return coveringCause(
    terminal ? new TerminalError(message, { cause, reason: terminal.reason }) : new Error(message, { cause }),
  );
}

/** `secret` describes the Secret that leads there. */
export function remoteCluster(
  inventory: InventoryAccess,
  children: ClusterChildren,
  remote: RemoteDefinition,
  secret: string,
): AnyCluster {
  const { run, target } = children;
  /** The compiler checks this. It holds for code that gets round it. */
  const assertDeclared = (list: "owns" | "reads", kind: Kind): void => {
    run.scope.assertLive();
    const kinds = list === "owns" ? remote.owns : declaredKinds(remote);
    if (!kinds.some((it) => kindId(it) === kindId(kind))) {
      throw new TerminalError(`Declare ${kind.kind} in the controller's remote.${list}.`);
    }
    inventory.noteKind(kind);
  };
  const locate = (list: "owns" | "reads", kind: Kind, ref: string | ObjectRef): ObjectRef => {
    assertDeclared(list, kind);
    return run.resolve(kind, ref);
  };
  const reading = async (kind: Kind, namespace: string | undefined): Promise<ReadingRun> => {
    const { cache, watched } = await inventory.tracked(() => target.watch(kind, namespace));
    return {
      object: run.object,
      owner: children.owner,
      scope: run.scope,
      dependencies: run.dependencies,
      cluster: { client: target.client, cache: () => cache },
      declared: () => watched,
      noteNamespace: () => undefined,
      locate: (_list, its, ref) => run.resolve(its, ref),
    };
  };
  const get = async (kind: Kind, given: string | ObjectRef): Promise<StoredObject | undefined> => {
    const ref = locate("reads", kind, given);
    return getObject(await reading(kind, ref.namespace), kind, ref);
  };
  const failThere = (error: unknown): never => {
    throw namingCluster(secret, error);
  };
  const apply = async (kind: Kind, given: ObjectInit, options: ChildOptions = {}): Promise<StoredObject> => {
    const { name = run.object.metadata.name, namespace } = given.metadata ?? {};
    const placement = { kind, ref: locate("owns", kind, { name, namespace }), declared: true } as const;
    children.want(kind, placement.ref, "applied");
    return children.apply(placement, await children.open(placement), given, options).catch(failThere);
  };

  return {
    client: target.client,
    get,
    async require(kind, given, options) {
      const ref = locate("reads", kind, given);
      return requireObject(await reading(kind, ref.namespace), kind, ref, options);
    },
    async list(kind, given) {
      const options = (given ?? {}) as ContextListOptions<Kind>;
      assertDeclared("reads", kind);
      const namespace = options.allNamespaces ? undefined : options.namespace || run.object.metadata.namespace;
      return listObjects(await reading(kind, namespace), kind, options);
    },
    async children(kind) {
      assertDeclared("owns", kind);
      const refs = children.refsOf(kind).sort((a, b) => compareText(keyOf(a), keyOf(b)));
      const found = await Promise.all(refs.map((ref) => get(kind, ref)));
      return found.flatMap((object) => (object && children.isOurs(object) ? object : []));
    },
    apply: (kind, object, options) =>
      run.scope.writing(() => inventory.tracked(() => apply(kind, object, options as ChildOptions))),
    applyAll: (objects, options = {}) =>
      run.scope.writing(() =>
        inventory.tracked(() => {
          if (!remote.dynamicKinds) throw new TerminalError("Add dynamicKinds to the controller's remote.");
          if ("serviceAccount" in options) {
            throw new TerminalError("In a second cluster, the kubeconfig's rights apply. Leave out serviceAccount.");
          }
          return inventory.applyAllIn(children, objects, remote.dynamicKinds, undefined, options).catch(failThere);
        }),
      ),
    keep: (kind, ref) => children.want(kind, locate("owns", kind, ref), "kept"),
    delete: (kind, ref, options = {}) =>
      run.scope.writing(() => children.delete(kind, locate("owns", kind, ref), options)),
  };
}
