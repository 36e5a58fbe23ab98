import { timestamp } from "../core/clock.js";
import { messageOf } from "../core/errors.js";
import { type JsonObject, jsonEqual } from "../core/json.js";
import { cutToBytes, cutToCharacters } from "../core/text.js";

/** The part that the conditions of all kinds share. */
export interface ConditionLike {
  readonly type?: string | undefined;
  readonly status?: string | undefined;
}

/** Times that mean "when this was last written". They are refreshed only along with a real change. */
const UPDATE_TIMES = ["lastUpdateTime", "lastHeartbeatTime", "lastProbeTime"] as const;

/** The fields of a condition that the runtime can fill in. */
export const STANDARD_CONDITION_FIELDS = [
  "reason",
  "message",
  "observedGeneration",
  "lastTransitionTime",
  ...UPDATE_TIMES,
] as const;

type FilledIn = Exclude<(typeof STANDARD_CONDITION_FIELDS)[number], "reason">;

/** A condition as it is given to `setCondition`: its times, generation and message may be left out. */
export type ConditionInput<C> = { readonly [P in keyof C as Exclude<P, FilledIn>]: C[P] } & {
  readonly [P in keyof C as Extract<P, FilledIn>]?: C[P] | undefined;
} & { readonly type: string; readonly status: string };

/** The lengths that a standard condition allows. */
export const STANDARD_CONDITION_LIMITS = { reason: 1024, message: 32_768 } as const;

/** The most characters that a kind allows in a condition's texts, where that is less than the standard. */
export interface ConditionLimits {
  readonly reason?: number;
  readonly message?: number;
}

export function withinLimits(condition: JsonObject, limits: ConditionLimits | undefined): JsonObject {
  const cut = { ...condition };
  for (const field of ["reason", "message"] as const) {
    const text = condition[field];
    if (typeof text === "string") {
      cut[field] = cutToCharacters(text, limits?.[field] ?? STANDARD_CONDITION_LIMITS[field]);
    }
  }
  return cut;
}

/** apimachinery's `SetStatusCondition`, for a condition that has the standard `fields` named. */
export function mergeCondition(
  conditions: readonly JsonObject[],
  given: JsonObject,
  { fields, nowMs, generation }: { fields: readonly string[]; nowMs: number; generation?: number | undefined },
): JsonObject[] {
  const index = conditions.findIndex((condition) => condition.type === given.type);
  const old = conditions[index];
  const next = { ...given };
  if (fields.includes("message")) {
    next.message = cutToBytes(messageOf(given.message ?? ""), STANDARD_CONDITION_LIMITS.message);
  }
  if (fields.includes("observedGeneration")) next.observedGeneration ??= generation;
  if (fields.includes("lastTransitionTime")) {
    const kept = old && old.status === given.status ? old.lastTransitionTime : undefined;
    next.lastTransitionTime = kept ?? given.lastTransitionTime ?? timestamp(nowMs);
  }
  const times = UPDATE_TIMES.filter((field) => fields.includes(field) && given[field] === undefined);
  for (const field of times) next[field] = old?.[field];
  // Built-in kinds drop an empty message.
  if (old && jsonEqual({ message: next.message === "" ? "" : undefined, ...old }, next)) return [...conditions];
  for (const field of times) next[field] = timestamp(nowMs);
  return old ? conditions.with(index, next) : [...conditions, next];
}

/** A standard (`metav1.Condition`) condition. */
export interface Condition {
  readonly type: string;
  readonly status: "True" | "False" | "Unknown";
  readonly reason: string;
  readonly message: string;
  readonly lastTransitionTime: string;
  readonly observedGeneration?: number | undefined;
}

/**
 * A copy of a list of standard conditions with one set, for lists that lie deeper than `status.conditions`.
 * `lastTransitionTime` moves only when `status` changes.
 */
export function withCondition(
  conditions: readonly Condition[] | undefined,
  condition: ConditionInput<Condition>,
  nowMs: number = Date.now(),
): Condition[] {
  const fields = ["message", "lastTransitionTime"];
  const merged = mergeCondition((conditions ?? []) as unknown as JsonObject[], condition, { fields, nowMs });
  return merged as unknown as Condition[];
}

/** The condition of that `type` in an object's `status.conditions`. */
export function findCondition<C extends ConditionLike>(
  object:
    { readonly status?: { readonly conditions?: readonly C[] | null | undefined } | null | undefined } | undefined,
  type: string,
): C | undefined {
  return object?.status?.conditions?.find((condition) => condition.type === type);
}
