// Keeps the user's code from reaching anything while it runs against a live cluster.
// It guards against mistakes, and is no sandbox: files, native addons and DNS lookups are beyond it.
import { AsyncLocalStorage } from "node:async_hooks";
import childProcess from "node:child_process";
import dgram from "node:dgram";
import { syncBuiltinESMExports } from "node:module";
import net from "node:net";
import workerThreads from "node:worker_threads";

/** Whose code is running. Even the API server is refused to the user's, whose own client would send real writes. */
type Caller = { readonly is: "us" } | { readonly is: "user"; readonly onRefused: (what: string) => void };

const callers = new AsyncLocalStorage<Caller>();
const US: Caller = { is: "us" };

export function asOurs<T>(work: () => T): T {
  return callers.run(US, work);
}

/** `onRefused` hears of each refusal, also of one that the code catches. */
export function asUsers<T>(onRefused: (what: string) => void, work: () => T): T {
  return callers.run({ is: "user", onRefused }, work);
}

/** Undefined if the caller is ours. */
function refusalOf(what: string): Error | undefined {
  const caller = callers.getStore();
  if (caller?.is === "us") return undefined;
  caller?.onRefused(what);
  return new Error(`A preview may not ${what}. Skip that when ctx.dryRun is set, or give --allow-side-effects.`);
}

function guard(holder: object, names: readonly string[], what: string): void {
  const refuse = (): void => {
    const refusal = refusalOf(what);
    if (refusal) throw refusal;
  };
  const members = holder as Record<string, (...args: unknown[]) => unknown>;
  for (const name of names) {
    members[name] = new Proxy(members[name] as (...args: unknown[]) => unknown, {
      apply(target, self, args): unknown {
        refuse();
        return Reflect.apply(target, self, args);
      },
      construct(target, args, newTarget): object {
        refuse();
        return Reflect.construct(target, args, newTarget) as object;
      },
    });
  }
}

/** For the rest of this process's life. */
export function refuseSideEffects(): void {
  guard(net.Socket.prototype, ["connect"], "open a connection");
  guard(dgram.Socket.prototype, ["connect", "send"], "send a datagram");
  guard(childProcess.ChildProcess.prototype, ["spawn"], "start a process");
  guard(childProcess, ["spawnSync", "execSync", "execFileSync"], "start a process");
  guard(workerThreads, ["Worker"], "start a thread");
  syncBuiltinESMExports();
}
