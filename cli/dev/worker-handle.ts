import { type CommonOptions, fork, type ForkOptions } from "node:child_process";
import { fileURLToPath } from "node:url";
import { deferred, type Deferred } from "../../runtime/core/async.js";
import { InputError } from "../../tooling/manifest/input-error.js";
import type { FromWorker, ToWorker } from "./protocol.js";

/** One process for the controllers. It exits by itself if this one dies. */
export class WorkerHandle {
  readonly #child;
  readonly #exited = deferred();
  #answer: Deferred<FromWorker> | undefined;
  #killed = false;

  /** `onCrash` is for an exit that nobody asked for or is waiting on. */
  constructor(root: string, onCrash: () => void) {
    const worker = fileURLToPath(new URL("worker.js", import.meta.url));
    const options: ForkOptions & CommonOptions = {
      cwd: root,
      windowsHide: true,
      stdio: ["ignore", "inherit", "inherit", "ipc"],
    };
    this.#child = fork(worker, options);
    this.#child.on("message", (message: FromWorker) => this.#answer?.resolve(message)).on("error", () => undefined);
    this.#child.on("exit", () => {
      if (this.#answer) this.#answer.reject(new InputError("The controllers' process exited."));
      else if (!this.#killed) onCrash();
      this.#killed = true;
      this.#exited.resolve();
    });
  }

  get isAlive(): boolean {
    return !this.#killed;
  }

  async ask<Type extends FromWorker["type"]>(message: ToWorker): Promise<Extract<FromWorker, { type: Type }>> {
    if (this.#killed) throw new InputError("The controllers' process exited.");
    this.#answer = deferred<FromWorker>();
    this.#child.send(message);
    const answer = await this.#answer.promise.finally(() => {
      this.#answer = undefined;
    });
    if (answer.type === "failed") throw new InputError(answer.message);
    return answer as Extract<FromWorker, { type: Type }>;
  }

  /** An operator must survive a crash, so it is not drained. */
  kill(): Promise<void> {
    this.#killed = true;
    this.#child.kill("SIGKILL");
    return this.#exited.promise;
  }
}
