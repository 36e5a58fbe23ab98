// The server of `preview`. It reads from the real one, and asks that by dry runs what each write would come to.
import type { ApiCall } from "../../runtime/client/backend.js";
import { httpBackend } from "../../runtime/client/http-backend.js";
import { toHttpRequest } from "../../runtime/client/raw-request.js";
import { jsonEqual, valueAt } from "../../runtime/core/json.js";
import { groupOf, resourceName } from "../../runtime/resource/kind.js";
import { CustomResourceDefinition, Namespace } from "../../runtime/resource/kinds.generated.js";
import { keyOf } from "../../runtime/resource/metadata.js";
import { DryRunWrite } from "./dry-run-write.js";
import { isAggregatedAction, reachesBeyondServer } from "./force-dry-run.js";
import { CannotSimulate, type SimulatedServer } from "./simulated-server.js";
import type { Snapshot } from "./snapshot.js";
import { withStoredVersion } from "./versions.js";

/** What a run asked of a pod. It is listed, and not done. */
export interface Action {
  readonly verb: string;
  readonly target: string;
}

export interface DryRunNotes {
  readonly actions: Action[];
  /** What the server could not be asked about. */
  readonly caveats: Set<string>;
}

/** A review is a question, and stores nothing. */
const REVIEW_GROUP = /^(\/apis\/)?auth(entication|orization)\.k8s\.io(\/|$)/;

/** A delete has the option in its body. */
function asDryRun<Call extends Pick<ApiCall, "body" | "options">>(call: Call, isDelete: boolean): Call {
  const body = isDelete ? { ...(call.body as object), dryRun: ["All"] } : call.body;
  return { ...call, body, options: { ...call.options, dryRun: true } };
}

/** The callers' connection must have `forceDryRun`, which alone makes a raw request a dry run. */
export function dryRunServer(snapshot: Snapshot, { actions, caveats }: DryRunNotes): SimulatedServer {
  const warn = (caveat: string): void => void caveats.add(caveat);
  return {
    ...httpBackend,
    warn,
    async write(call, written, caller) {
      const { kind, ref, subresource, options } = call;
      const ask = (sent: ApiCall): Promise<unknown> =>
        httpBackend.call(
          sent.verb === "get" ? sent : asDryRun(withStoredVersion(sent), sent.verb === "delete"),
          caller,
        );
      if (isAggregatedAction(kind.apiVersion, subresource)) {
        const target = `${kind.plural}/${subresource} of ${keyOf(ref)}`;
        actions.push({ verb: "connect", target });
        throw new CannotSimulate(`the answer to its write to ${target}`);
      }
      if (subresource === "eviction") {
        if (!options.dryRun) actions.push({ verb: "evict", target: keyOf(ref) });
        return { answer: { kind: "Status" } };
      }
      if (REVIEW_GROUP.test(groupOf(kind))) return { answer: await ask(call) };
      if (!["status", "scale", undefined].includes(subresource)) {
        warn(`It writes ${kind.plural}/${subresource}, whose effect is not shown.`);
        return { answer: await ask(call) };
      }
      const crd = written({ kind: CustomResourceDefinition, ref: { name: resourceName(kind) } });
      if (crd && !jsonEqual(valueAt(crd.live, ["spec"]), valueAt(crd.now, ["spec"]))) {
        warn(`It changes the CRD of ${resourceName(kind)}, and the server judged those by the CRD as it is now.`);
      }
      const namespace = written({ kind: Namespace, ref: { name: ref.namespace ?? "" } });
      const isInNewNamespace = namespace !== undefined && !namespace.live;
      return new DryRunWrite(call, ask, warn).after(written(call), snapshot.at(kind, ref), isInNewNamespace);
    },
    deleteAll: (call, caller) => httpBackend.deleteAll(asDryRun(call, true), caller),
    exec(pod, command) {
      actions.push({ verb: "exec", target: `${keyOf(pod)}: ${command.join(" ")}` });
      throw new CannotSimulate(`the answer to its exec in ${keyOf(pod)}`);
    },
    request(raw, options, caller) {
      const request = toHttpRequest(raw);
      const what = `${request.method} ${raw.path}`;
      if (reachesBeyondServer(request)) {
        actions.push({ verb: "connect", target: what });
        throw new CannotSimulate(`the answer to ${what}`);
      }
      if (request.method !== "GET" && !raw.query?.dryRun && !REVIEW_GROUP.test(raw.path)) {
        warn(`It sends ${what} by client.request, whose effect is not shown.`);
      }
      return httpBackend.request(raw, options, caller);
    },
  };
}
