import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { expect, onTestFinished } from "vitest";

/** A Node process that ends with the test. `output` gathers both of its streams. */
export function startNode(args, { env, ...options } = {}) {
  const child = spawn(process.execPath, args, {
    env: { ...process.env, KUBECONFIG: "/nonexistent", ...env },
    ...options,
  });
  const running = {
    child,
    output: "",
    exited: once(child, "close").then(([code]) => code),
    prints: (pattern, timeout = 60_000) => expect.poll(() => running.output, { timeout }).toMatch(pattern),
  };
  for (const stream of [child.stdout, child.stderr]) {
    stream.on("data", (chunk) => {
      running.output += chunk;
    });
  }
  onTestFinished(() => void child.kill("SIGKILL"));
  return running;
}

/** A process that has ended but has not been reaped does not count. */
export function isAlive(pid) {
  try {
    process.kill(pid, 0);
    return !fs.existsSync("/proc") || !/\) Z /.test(fs.readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}
