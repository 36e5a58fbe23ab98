import { defineController, startOperator } from "kubewright";
import { onTestFinished } from "vitest";
import { deferred } from "../../runtime/core/async.js";
import { systemClock } from "../../runtime/core/clock.js";
import { FaultInjector } from "../../testing/fault-injector.js";
import { connect, recordingLogger } from "./cluster.js";
import { Widget } from "./kinds.js";

export const QUICK = { retryPeriodMs: 150, renewDeadlineMs: 60_000, leaseDurationMs: 90_000 };

/** A whole operator of Widgets that can crash and freeze. `definition` gets the replica. */
export async function startReplica(endpoint, definition, options) {
  const replica = { state: "running", writes: [], requests: [], logger: recordingLogger() };
  let thawing;
  const whenAwake = (work) => (thawing ? thawing.promise.then(work) : work());
  const clock = {
    ...systemClock,
    setTimer: (delayMs, callback) => systemClock.setTimer(delayMs, () => whenAwake(callback)),
  };
  const direct = connect(endpoint, { clock });
  const recording = new FaultInjector({ onWrite: (write) => replica.writes.push(write) }).wrap(
    direct.parts.connections.send,
  );
  const send = async (request, cancellation) => {
    replica.requests.push(request);
    const reply = await whenAwake(() => recording(request, cancellation));
    return whenAwake(() => reply);
  };
  Object.assign(replica, {
    whenAwake,
    view: () => replica.operator.inspect(),
    buckets: () => (replica.state === "running" ? (replica.view().controllers[0].buckets ?? []) : []),
    freeze() {
      replica.state = "frozen";
      thawing ??= deferred();
    },
    thaw() {
      if (replica.state === "frozen") replica.state = "running";
      thawing?.resolve();
      thawing = undefined;
    },
    crash() {
      replica.state = "ended";
      replica.operator.halt(new Error("crashed"));
    },
    leave: () => replica.operator.stop(),
  });
  replica.operator = await startOperator({
    controllers: [defineController(Widget, definition(replica))],
    client: direct.derive({}, { send }),
    namespaces: [endpoint.namespace],
    logger: replica.logger,
    leaderElection: QUICK,
    scaleOut: { buckets: 8 },
    ...options,
  });
  void replica.operator.done.catch(() => undefined).then(() => Object.assign(replica, { state: "ended" }));
  onTestFinished(() => {
    replica.thaw();
    return replica.operator.stop();
  });
  return replica;
}

/** How many buckets each holds, most first. */
export const sharesOf = (replicas) => replicas.map((it) => it.buckets().length).sort((a, b) => b - a);
