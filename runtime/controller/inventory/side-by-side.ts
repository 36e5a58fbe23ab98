// Works on many objects with a bounded number of requests on their way.
import { coveringCause, explainError, findCause, isTerminal, TerminalError } from "../../core/errors.js";

const AT_ONCE = 8;

export interface Failure<T> {
  readonly item: T;
  readonly error: unknown;
}

/** Whether the error only says that the run must start again. */
export function isInterruption(error: unknown): boolean {
  return Boolean(findCause(error, "Superseded") ?? findCause(error, "Postponed"));
}

/** Gives the failures, in the order of the items. One that fails keeps no other from its turn, but an interruption does. */
export async function sideBySide<T>(items: readonly T[], work: (item: T) => Promise<unknown>): Promise<Failure<T>[]> {
  const errors = new Map<T, unknown>();
  const waiting = items.values();
  const interruptions: unknown[] = [];
  const takeTurns = async (): Promise<void> => {
    for (const item of waiting) {
      if (interruptions.length > 0) return;
      await work(item).catch((error: unknown) =>
        isInterruption(error) ? interruptions.push(error) : errors.set(item, error),
      );
    }
  };
  await Promise.all(Array.from({ length: Math.min(AT_ONCE, items.length) }, takeTurns));
  if (interruptions.length > 0) throw interruptions[0];
  return items.filter((item) => errors.has(item)).map((item) => ({ item, error: errors.get(item) }));
}

/** One error for all. It is retried if any of them would be. */
export function errorFor(failures: readonly Failure<unknown>[]): unknown {
  const errors = failures.map(({ error }) => error);
  const cause =
    errors.find((it) => !isTerminal(it) && !findCause(it, "Waiting")) ?? errors.find(isTerminal) ?? errors[0];
  if (errors.length === 1 || findCause(cause, "Waiting")) return cause;
  const message = `${explainError(cause)} (and ${errors.length - 1} more)`;
  return coveringCause(isTerminal(cause) ? new TerminalError(message, { cause }) : new Error(message, { cause }));
}
