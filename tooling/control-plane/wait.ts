import { sleep } from "../../runtime/core/clock.js";

interface Polling {
  readonly timeoutMs: number;
  readonly intervalMs?: number;
  /** The interval doubles until it reaches this. */
  readonly maxIntervalMs?: number;
}

/** Polls until `pending` gives nothing. At the timeout, the error lists what it last gave. */
export async function untilNothingPending(
  what: string,
  pending: () => Promise<readonly string[]> | readonly string[],
  { timeoutMs, intervalMs = 20, maxIntervalMs = intervalMs }: Polling,
): Promise<void> {
  const deadlineMs = performance.now() + timeoutMs;
  let pauseMs = intervalMs;
  for (let found = await pending(); found.length > 0; found = await pending()) {
    if (performance.now() > deadlineMs) {
      throw new Error(`${what} after ${timeoutMs / 1000} s:\n${found.map((line) => `  - ${line}`).join("\n")}`);
    }
    await sleep(pauseMs);
    pauseMs = Math.min(2 * pauseMs, maxIntervalMs);
  }
}
