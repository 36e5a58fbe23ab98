// The `ctx` object. It only forwards. Each method is a bound property, so `ctx` can be destructured.
import type { Client } from "../../client/client.js";
import { TerminalError } from "../../core/errors.js";
import type { Logger } from "../../core/logger.js";
import type { StatusEdits } from "../../reconcile/status-edits.js";
import type { StoredObject } from "../../resource/metadata.js";
import type { AnyContext } from "../abilities/ability.js";
import { ABILITIES } from "../abilities/all-abilities.js";
import type { ChildOptions } from "../define/context-types.js";
import { applyDeclared, generateDeclared, keepDeclared, pruneAll } from "./children-calls.js";
import { hasKind, ifServed } from "./optional-kinds.js";
import type { Phase } from "./outcome.js";
import { notReady, readyWhen } from "./readiness.js";
import { getObject, listChildren, listObjects, requireObject } from "./reads.js";
import { RunClient } from "./run-client.js";
import type { Run } from "./run.js";
import { type RunStatus, statusEditor } from "./status.js";
import { createObject, deleteObject, updateObject } from "./writes.js";

type Method<Name extends keyof AnyContext> = AnyContext[Name];

export class RunContext {
  readonly status: RunStatus;
  readonly #run: Run;
  readonly #phase: Phase;
  #client: Client | undefined;

  constructor(run: Run, phase: Phase, status: StatusEdits) {
    this.#run = run;
    this.#phase = phase;
    this.status = statusEditor(run, status);
    for (const ability of ABILITIES) Object.assign(this, ability.methods(run));
  }

  get deps(): unknown {
    return this.#run.env.deps;
  }

  get dryRun(): boolean {
    return this.#run.env.dryRun ?? false;
  }

  get log(): Logger {
    return this.#run.log;
  }

  get signal(): AbortSignal {
    return this.#run.scope.signal;
  }

  get client(): Client {
    this.#client ??= new RunClient(this.#run);
    return this.#client;
  }

  get #reconciling(): Run {
    if (this.#phase === "finalize") {
      throw new TerminalError("finalize has no apply, keep or prune: children go with their owner.");
    }
    return this.#run;
  }

  readonly get: Method<"get"> = (kind, ref) => getObject(this.#run, kind, ref);
  readonly require: Method<"require"> = (kind, ref, options) => requireObject(this.#run, kind, ref, options);
  readonly list: Method<"list"> = (kind, options) => listObjects(this.#run, kind, options as never);
  readonly children: Method<"children"> = (kind) => listChildren(this.#run, kind);
  readonly has: Method<"has"> = (kind) => hasKind(this.#run, kind);
  readonly now: Method<"now"> = () => this.#run.ownClient.clock.now();

  readonly apply: Method<"apply"> = (kind, object, options) =>
    this.#run.scope.writing(() =>
      ifServed(this.#run, "owns", kind, () => applyDeclared(this.#reconciling, kind, object, options as ChildOptions)),
    );
  readonly keep: Method<"keep"> = (kind, ref) => keepDeclared(this.#reconciling, kind, ref);
  readonly prune: Method<"prune"> = (options) => this.#run.scope.writing(() => pruneAll(this.#reconciling, options));
  readonly generateSecret: Method<"generateSecret"> = (name, key, make) =>
    this.#run.scope.writing(() => generateDeclared(this.#reconciling, name, key, make));

  readonly create: Method<"create"> = (kind, object) =>
    this.#run.scope.writing(() => createObject(this.#run, kind, object));
  readonly update: Method<"update"> = (kind, ref, change) =>
    this.#run.scope.writing(() => updateObject(this.#run, kind, ref, change as never));
  readonly delete: Method<"delete"> = (kind, ref, options) =>
    this.#run.scope.writing(() => deleteObject(this.#run, this.#phase, kind, ref, options));

  readonly notReady: Method<"notReady"> = (reason, message) => notReady(this.#run, this.#phase, { reason, message });
  readonly readyWhen: Method<"readyWhen"> = (...objects) => readyWhen(this.#run, objects as StoredObject[]);
  readonly event: Method<"event"> = (type, reason, message) => {
    this.#run.scope.assertLive();
    this.#run.env.events.record(this.#run.object, type, reason, message);
  };
}
