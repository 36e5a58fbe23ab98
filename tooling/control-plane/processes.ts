import { type ChildProcess, spawn } from "node:child_process";
import { closeSync, mkdtempSync, openSync, readFileSync } from "node:fs";
import type { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Its input closes when its parent dies, however that happens. It then kills the ids listed and removes the folder. */
const WATCHDOG = `
let lines = "";
process.stdin.on("data", (text) => (lines += text)).on("close", () => {
  const running = new Set();
  for (const id of lines.split("\\n").map(Number)) id > 0 ? running.add(id) : running.delete(-id);
  for (const id of running) try { process.kill(id, "SIGKILL"); } catch {}
  require("node:fs").rmSync(process.argv[1], { recursive: true, force: true, maxRetries: 10 });
});`;

function exited(child: ChildProcess): Promise<void> {
  child.ref();
  const over = child.exitCode !== null || child.signalCode !== null || child.pid === undefined;
  return over ? Promise.resolve() : new Promise((resolve) => child.once("exit", () => resolve()));
}

/** Processes, and a private folder for them, that cannot outlive this process. */
export class Processes {
  readonly folder = mkdtempSync(join(tmpdir(), "kubewright-"));
  readonly #children = new Map<string, ChildProcess>();
  readonly #errors = new Map<string, string>();
  // Detached, so that a signal to our process group leaves it alive to clean up.
  readonly #watchdog = spawn(process.execPath, ["--input-type=commonjs", "-e", WATCHDOG, this.folder], {
    detached: true,
    windowsHide: true,
    stdio: ["pipe", "ignore", "ignore"],
    env: { ...process.env, NODE_OPTIONS: "" },
  });

  constructor() {
    this.#watchdog.unref();
    (this.#watchdog.stdin.on("error", () => undefined) as Socket).unref();
  }

  get pids(): number[] {
    return [this.#watchdog, ...this.#children.values()].flatMap(({ pid }) => pid ?? []);
  }

  start(name: string, program: string, args: readonly string[]): void {
    const log = openSync(join(this.folder, `${name}.log`), "a");
    // On Windows a detached program may get a console of its own, whatever `windowsHide` says.
    const detached = process.platform !== "win32";
    const child = spawn(program, args, { cwd: this.folder, detached, windowsHide: true, stdio: ["ignore", log, log] });
    closeSync(log);
    this.#children.set(name, child);
    this.#errors.delete(name);
    this.#watchdog.stdin.write(`${child.pid ?? 0}\n`);
    child.on("error", (error) => this.#errors.set(name, error.message)).unref();
    child.on("exit", (code, signal) => {
      this.#watchdog.stdin.write(`-${child.pid}\n`);
      if (this.#children.get(name) === child) this.#errors.set(name, `it exited with ${code ?? signal}`);
    });
  }

  /** Throws, with the end of its log, if a process has ended unasked. */
  assertRunning(): void {
    for (const [name, why] of this.#errors) throw new Error(`${name} failed: ${why}.\n${this.logTail(name)}`);
  }

  logTail(name: string): string {
    return readFileSync(join(this.folder, `${name}.log`), "utf8")
      .trimEnd()
      .split("\n")
      .slice(-8)
      .join("\n");
  }

  async kill(name: string): Promise<void> {
    const child = this.#children.get(name);
    this.#children.delete(name);
    this.#errors.delete(name);
    child?.kill("SIGKILL");
    if (child) await exited(child);
  }

  async stop(): Promise<void> {
    await Promise.all([...this.#children.keys()].map((name) => this.kill(name)));
    this.#watchdog.stdin.end();
    await exited(this.#watchdog);
  }
}
