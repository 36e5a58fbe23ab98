// Images hold this file's text as it is compiled, so it imports nothing.

const SIGNALS = ["SIGTERM", "SIGINT"];
/** Node 24 can deadlock if it exits while a compiler thread waits for a collection. */
const EXIT_REST_MS = 200;

const SIGINT_BIT = 1n << 1n;
const SIGTERM_BIT = 1n << 14n;

/**
 * Whether SIGTERM came while Node itself started. Node's own handler removes itself and raises the signal again, which
 * PID 1 survives. Node sets that handler for SIGINT too, so a system that shows neither proves nothing.
 */
function hasMissedSigterm(): boolean {
  const fs = process.getBuiltinModule("node:fs");
  if (process.pid !== 1 || !fs.existsSync("/proc/self/status")) return false;
  const [, handled = "0"] = /^SigCgt:\s*([0-9a-f]+)$/m.exec(fs.readFileSync("/proc/self/status", "utf8")) ?? [];
  return (BigInt(`0x${handled}`) & (SIGINT_BIT | SIGTERM_BIT)) === SIGINT_BIT;
}

/**
 * Handles signals while an operator loads, since the kernel drops those that PID 1 has no handler for.
 * `load` gives the function that starts the operator, which must add its own handlers before it returns.
 * A process that has `hookVariable` fails if it is stopped, since Helm takes a hook's success as leave to go on.
 */
export async function startUnlessStopped(
  hookVariable: string,
  load: () => Promise<() => Promise<never>>,
): Promise<void> {
  let isStopped = false;
  const stop = (): void => {
    isStopped = true;
    setTimeout(() => process.exit(process.env[hookVariable] ? 1 : 0), EXIT_REST_MS);
  };
  if (hasMissedSigterm()) return stop();
  for (const name of SIGNALS) process.on(name, stop);
  const start = await load();
  if (isStopped) return;
  const running = start();
  // Node forgets a signal that it has not yet delivered if the last handler goes, so the new ones come first.
  for (const name of SIGNALS) process.off(name, stop);
  await running;
}
