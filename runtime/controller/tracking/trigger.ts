// The reasons for which a run starts.
import type { ObjectId } from "../../resource/kind.js";

export type Trigger =
  | { readonly is: "timer" | "started" | "created" | "changed" | "deleted" | "enqueued" }
  | { readonly is: "kind"; /** Such as `ServiceMonitor is served`. */ readonly text: string }
  | {
      readonly is: "dependency";
      readonly id: ObjectId;
      /** Such as `ConfigMap app changed`. */
      readonly text: string;
    };

/** No event: a requeue, a retry or a resync. */
export const TIMER: Trigger = { is: "timer" };

/** Whether a run's own writes can cause such a trigger. Only those are watched for hot loops, and held. */
const BY_CHANGE: Readonly<Record<Trigger["is"], boolean>> = {
  timer: false,
  started: false,
  created: false,
  changed: true,
  deleted: false,
  enqueued: false,
  kind: false,
  dependency: true,
};

export function isByChange(trigger: Trigger): boolean {
  return BY_CHANGE[trigger.is];
}

export function describeTrigger(trigger: Trigger, { isRetry }: { readonly isRetry: boolean }): string {
  if (trigger.is === "dependency" || trigger.is === "kind") return trigger.text;
  return trigger.is === "timer" && isRetry ? "retry" : trigger.is;
}
