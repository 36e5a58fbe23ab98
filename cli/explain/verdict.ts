// The one sentence that says why a resource is as it is, and what to do. The first cause that holds is the deepest. Pure.
import { holdsOurFinalizer } from "../../runtime/controller/define/definition.js";
import { NOT_FINALIZED } from "../../runtime/controller/dispatcher.js";
import { SLOWED } from "../../runtime/controller/run-launcher.js";
import { describe } from "../../runtime/resource/metadata.js";
import { type Condition, isCurrent } from "./conditions.js";
import type { Facts, Leader } from "./facts.js";
import type { Member } from "./family.js";

export interface Verdict {
  readonly isWell: boolean;
  /** Follows the resource's name. */
  readonly what: string;
  readonly advice: string;
}

const ill = (what: string, advice: string): Verdict => ({ isWell: false, what, advice });
/** One under `dev` or `run` takes no Lease, and so cannot be seen. */
const NO_OPERATOR = "no operator is running in the cluster";
const LOOK_AT_LOG = "The operator's log has more, and with --log-level debug a line for each run.";

function startIt({ namespace }: Extract<Leader, { is: "nobody" }>): string {
  return `Start it, unless it runs under kubewright dev or run, which explain cannot see. To see why it is down: kubectl get pods -n ${namespace}`;
}

/** The resource's own error comes first, since an operator that runs outside the cluster cannot be seen. */
function ownError({ leader }: Facts, what: string, advice: string): Verdict {
  return ill(what, leader.is === "nobody" ? `${advice}\nAlso, ${NO_OPERATOR}. ${startIt(leader)}` : advice);
}

function readyOf({ conditions, definition }: Facts): Condition | undefined {
  return conditions.find(({ type }) => type === (definition.readyCondition ?? "Ready"));
}

function deleting(facts: Facts): Verdict {
  const { object, definition, leader } = facts;
  if (!holdsOurFinalizer(definition, object)) {
    const held = object.metadata.finalizers?.join(", ") ?? "";
    return ill(
      `is stuck deleting: it waits for the finalizer ${held}, which is not this controller's`,
      "Look at whatever added it. Removing it by hand skips its cleanup.",
    );
  }
  const declined = facts.events.findLast(({ reason }) => reason === NOT_FINALIZED);
  if (declined) {
    return ownError(facts, "is stuck deleting: the operator does not take it for its own", declined.message);
  }
  const ready = readyOf(facts);
  if (ready?.status === "False" && ready.message) {
    return ownError(
      facts,
      `is stuck deleting: its finalize has not finished: ${ready.message}`,
      "Mend that, and it goes by itself. Removing the finalizer by hand skips the cleanup.",
    );
  }
  if (leader.is === "nobody") return ill(`is stuck deleting: ${NO_OPERATOR} to finalize it`, startIt(leader));
  return ill("is being deleted, and waits for its finalize", LOOK_AT_LOG);
}

/** The trouble that lies deepest below the children, which is the likeliest cause of the rest. */
function rootTrouble(members: readonly Member[]): string | undefined {
  for (const { object, trouble, children } of members) {
    const found =
      rootTrouble(children) ?? (trouble && `${describe(object, { name: object.metadata.name })}: ${trouble}`);
    if (found) return found;
  }
  return undefined;
}

function adviceFor(reason: string | undefined, { children }: Facts): string {
  const trouble = rootTrouble(children);
  if (reason === "DependencyMissing") return "Create it. The resource then runs again by itself.";
  if (reason === "RolloutFailed") {
    return `Correct the spec, or what its pods lack. The cause may be ${trouble ?? "in its pods"}`;
  }
  if (reason === "RollingOut") return `Wait for it. If it stays so, look at ${trouble ?? "its pods"}`;
  if (reason === "ReconcileFailed") {
    return "Correct the spec, or what is in the way. The run is retried, except after a TerminalError, which waits for a change.";
  }
  return LOOK_AT_LOG;
}

export function verdictOf(facts: Facts): Verdict {
  const { object, leader, next, events, isInScope } = facts;
  if (facts.unmatchedSelector !== undefined) {
    const isStuck = object.metadata.deletionTimestamp && holdsOurFinalizer(facts.definition, object);
    const what = isStuck ? "is stuck deleting" : "is not reconciled";
    return ill(
      `${what}: its namespace is outside the namespaceSelector ${facts.unmatchedSelector}`,
      `Label the namespace ${object.metadata.namespace} to match.`,
    );
  }
  if (!isInScope) {
    return ill(
      "is not reconciled: the config's namespaces, labelSelector or shards leave it out",
      "Label or move it, or widen the config.",
    );
  }
  if (leader.is === "unheld") {
    return ill(
      `is not being reconciled: no replica holds its bucket ${leader.bucket}`,
      `A bucket that is moving is soon taken. If it stays so, read the replicas' logs: kubectl get pods -n ${leader.namespace}`,
    );
  }
  if (object.metadata.deletionTimestamp) return deleting(facts);
  if (next.outcome.is === "filtered") {
    return ill("is not reconciled: the controller's filter leaves it out", "Look at what that filter asks for.");
  }
  const ready = readyOf(facts);
  const isSettled = ready !== undefined && isCurrent(ready, object);

  // The Event is from when the loop began. It goes on if the next run would write again.
  const slowed = events.findLast(({ reason }) => reason === SLOWED);
  if (slowed && leader.is !== "nobody" && next.changes.length > 0) {
    return ill(
      `is in a loop, so its runs are slowed: ${slowed.message}`,
      "Have the controller write the same for the same input, or stop whatever else writes that field.",
    );
  }
  if (isSettled && ready.status !== "True") {
    const why = ready.message || ready.reason || `its ${ready.type} condition is ${ready.status}`;
    return ownError(facts, `is not ready: ${why}`, adviceFor(ready.reason, facts));
  }
  const { outcome } = next;
  if (outcome.is === "fails") {
    return ownError(facts, `would fail at its next run: ${outcome.message}`, adviceFor("ReconcileFailed", facts));
  }
  if (leader.is === "nobody" && (!isSettled || next.changes.length > 0)) {
    return ill(`is not being reconciled: ${NO_OPERATOR}`, startIt(leader));
  }
  if (outcome.is === "waits") {
    return ill(`would not be ready after its next run: ${outcome.message}`, adviceFor(outcome.reason, facts));
  }
  if (!isSettled && (ready || facts.definition.readyCondition !== undefined)) {
    return ill("has not been reconciled since its last change", LOOK_AT_LOG);
  }
  return withNoTroubleOfItsOwn(facts, ready !== undefined);
}

function withNoTroubleOfItsOwn({ leader, children, next }: Facts, saysReady: boolean): Verdict {
  if (leader.is === "nobody") {
    return ill(
      `${saysReady ? "was ready at its last run, but" : "is not being reconciled:"} ${NO_OPERATOR}`,
      startIt(leader),
    );
  }
  const trouble = rootTrouble(children.filter((child) => child.trouble));
  if (trouble) {
    return ill(
      `${saysReady ? "says that it is ready, but " : ""}has a child in trouble: ${trouble}`,
      "Look at that child. To have the ready condition wait for it, use ctx.readyWhen.",
    );
  }
  const advice = next.outcome.is === "not-previewed" ? "Its next run was not previewed to its end. See below." : "";
  return { isWell: true, what: saysReady ? "is ready" : "has no ready condition, and shows no trouble", advice };
}
