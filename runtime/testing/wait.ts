import { sleep } from "../core/clock.js";

/** Polls until `pending` gives nothing. At the timeout, the error lists what it last gave. */
export async function untilNothingPending(
  what: string,
  pending: () => Promise<readonly string[]> | readonly string[],
  { timeoutMs, intervalMs = 20 }: { readonly timeoutMs: number; readonly intervalMs?: number },
): Promise<void> {
  const deadlineMs = performance.now() + timeoutMs;
  for (let found = await pending(); found.length > 0; found = await pending()) {
    if (performance.now() > deadlineMs) {
      throw new Error(`${what} after ${timeoutMs / 1000} s:\n${found.map((line) => `  - ${line}`).join("\n")}`);
    }
    await sleep(intervalMs);
  }
}
