// The server of `reconcileOnce`. It knows the given objects, and defaults and validates the kinds whose CRDs it has.
import type { ApiCall } from "../../runtime/client/backend.js";
import { CappedOutput } from "../../runtime/client/pods/capped-output.js";
import { Session } from "../../runtime/client/pods/exec-session.js";
import { markedOwnerOf } from "../../runtime/controller/children/child-owner.js";
import { formatPath } from "../../runtime/core/json.js";
import { controllerOf, describe, type StoredObject } from "../../runtime/resource/metadata.js";
import { selectorIn, selectorMatcher } from "../../runtime/resource/selector.js";
import { describeProblem } from "../../runtime/schema/problem.js";
import { commandFor, type ExecHandler } from "../control-plane/kubelet/exec-handler.js";
import { tailOf } from "../control-plane/kubelet/logs.js";
import type { GivenCrds } from "./given-crds.js";
import type { GivenObjects } from "./given-objects.js";
import { appliedPartOf, entryAfter, nextState, scaleOf } from "./next-state.js";
import { assertPossible, CannotSimulate, deletionOf, notFound, refusal } from "./simulated-server.js";
import type { Entry, SimulatedServer, WriteOutcome } from "./simulated-server.js";
import { withNextVersion } from "./versions.js";

export interface Given {
  readonly objects: GivenObjects;
  readonly crds: GivenCrds;
  /** The run's resource. A given child of it counts as applied, whole, by `fieldManager`. */
  readonly resource: StoredObject;
  /** What its children have in place of an owner reference. */
  readonly ownerMark: string;
  readonly fieldManager: string;
  readonly exec: ExecHandler;
  readonly logs: Readonly<Record<string, string>>;
  readonly evict: (pod: string) => boolean;
}

function refuse(what: string): never {
  throw new CannotSimulate(what);
}

function assertKnownPart({ kind, subresource }: ApiCall): void {
  if (!["status", "scale", undefined].includes(subresource)) refuse(`a request for ${kind.plural}/${subresource}`);
}

function entryBefore({ objects, resource, ownerMark, fieldManager }: Given, { kind, ref }: ApiCall): Entry {
  const live = objects.get(kind, ref);
  const isChild = live && (controllerOf(live)?.uid === resource.metadata.uid || markedOwnerOf(live) === ownerMark);
  return { live, now: live, applied: isChild ? new Map([[fieldManager, appliedPartOf(live)]]) : undefined };
}

async function write({ objects, crds, evict }: Given, call: ApiCall, entry: Entry): Promise<WriteOutcome> {
  const { verb, kind, ref, subresource } = call;
  if (subresource === "eviction") {
    if (evict(ref.name)) return deletionOf(call, entry);
    const why = "Cannot evict pod as it would violate the pod's disruption budget.";
    throw refusal(429, "TooManyRequests", why, [{ reason: "DisruptionBudget" }]);
  }
  assertKnownPart(call);
  assertPossible(call, entry.now);
  if (verb === "delete") return deletionOf(call, entry);
  const asked = objects.nextVersion(kind, nextState(call, entry));
  const how = { old: entry.now, toStatus: subresource === "status", isApply: verb === "apply" };
  const { stored: checked, errors } = await crds.write(kind, asked, how);
  if (errors.length > 0) {
    const why = `${kind.kind} "${asked.metadata.name}" is invalid: ${errors.map(describeProblem).join("; ")}`;
    const causes = errors.map(({ path, message }) => ({ field: formatPath(path), message }));
    throw refusal(422, "Invalid", why, causes);
  }
  const stored = withNextVersion(entry.now, checked);
  return { answer: subresource === "scale" ? scaleOf(stored) : stored, entry: entryAfter(call, entry, stored) };
}

export function offlineServer(given: Given): SimulatedServer {
  const { objects } = given;
  return {
    write: (call, written) => write(given, call, written(call) ?? entryBefore(given, call)),
    warn: (caveat) => refuse(`this: ${caveat.replace(/\.$/, "")}`),
    call(call) {
      assertKnownPart(call);
      const object = objects.get(call.kind, call.ref);
      if (!object) throw notFound(call);
      return Promise.resolve(call.subresource === "scale" ? scaleOf(object) : object);
    },
    list({ kind, options }, adopt) {
      if (options.fieldSelector) refuse(`a list of ${kind.plural} by a field selector`);
      const selects = selectorMatcher(selectorIn(options));
      const all = objects.all(kind, kind.scope === "Namespaced" ? options.namespace : undefined);
      const items = all.filter(({ metadata }) => selects(metadata.labels)).map(adopt);
      return Promise.resolve({ items, metadata: { resourceVersion: "1" } });
    },
    deleteAll: ({ kind, selection }) =>
      selection.fieldSelector ? refuse(`a delete of ${kind.plural} by a field selector`) : Promise.resolve(),
    async exec(pod, command, { container, stdin, limitBytes, encoding }) {
      const session = new Session(describe({ kind: "Pod" }, pod), limitBytes);
      const run = commandFor(given.exec, { pod: pod.name, namespace: pod.namespace ?? "", container, command });
      const pieces = await run(stdin === undefined ? undefined : Buffer.from(stdin).toString());
      for (const { channel, data } of pieces) session.take(channel, data);
      session.conclude();
      return session.result(encoding ?? "utf8");
    },
    logs({ name }, { tailLines, limitBytes }) {
      const output = new CappedOutput(limitBytes);
      output.push(Buffer.from(tailOf(given.logs[name] ?? "", tailLines)));
      return Promise.resolve(output);
    },
    request: ({ method = "GET", path }) => refuse(`the answer to ${method} ${path}`),
  };
}
