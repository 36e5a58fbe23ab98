import { type Clock, systemClock } from "../runtime/core/clock.js";

const QUIET_MS = 20_000;

/** Gives a function to call after each of `total` steps. A long check says how far it is, and a short one says nothing. */
export function progressOf(
  what: string,
  total: number,
  clock: Clock = systemClock,
  print = (line: string): unknown => process.stderr.write(line),
): () => void {
  let done = 0;
  let spokeAtMs = clock.elapsedMs();
  return () => {
    done++;
    if (done === total || clock.elapsedMs() - spokeAtMs < QUIET_MS) return;
    spokeAtMs = clock.elapsedMs();
    print(`kubewright: ${done} of ${total} ${what} have been tried\n`);
  };
}
