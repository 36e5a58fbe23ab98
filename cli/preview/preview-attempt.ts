// One attempt at a run: its overlay, its client, and the report of what it did.
import type { Client } from "../../runtime/client/client.js";
import { loggerFrom } from "../../runtime/core/logger.js";
import { isSecret } from "../../runtime/resource/kind.js";
import { type Action, dryRunServer, type DryRunNotes } from "../../tooling/simulation/dry-run-server.js";
import { asUsers } from "../../tooling/simulation/guard.js";
import { ObjectOverlay } from "../../tooling/simulation/object-overlay.js";
import { SecretValues } from "../../tooling/simulation/secret-values.js";
import type { Snapshot } from "../../tooling/simulation/snapshot.js";
import { type Change, changeOf } from "./changes.js";

export type Outcome =
  | { readonly is: "done" | "filtered" }
  | { readonly is: "waits"; readonly reason: string; readonly message: string }
  | { readonly is: "fails" | "not-previewed"; readonly message: string };

/** What one run would do. It holds no Secret's value. */
export interface RunPreview {
  readonly controller: string;
  /** Such as `Database shop/orders`, or `setup`. */
  readonly resource: string;
  readonly outcome: Outcome;
  readonly changes: readonly Change[];
  readonly actions: readonly Action[];
  /** What it would create, update or delete outside the cluster. */
  readonly outside: readonly Action[];
  /** What one run cannot tell. */
  readonly caveats: readonly string[];
  readonly reads: readonly { readonly object: string; readonly exists: boolean }[];
}

export interface PreviewCluster {
  /** It sends through `forceDryRun`. */
  readonly client: Client;
  readonly snapshot: Snapshot;
  /** Undefined for all. */
  readonly watched: readonly string[] | undefined;
  readonly allowsSideEffects: boolean;
}

export const SILENT = loggerFrom(() => undefined);

export class PreviewAttempt {
  /** Why it could not be seen to its end. */
  readonly stops: string[] = [];
  readonly secrets: SecretValues;
  readonly overlay: ObjectOverlay;
  readonly client: Client;
  readonly #controller: string;
  readonly #outside: Action[] = [];
  readonly #notes: DryRunNotes = { actions: [], caveats: new Set() };

  constructor({ client, snapshot }: PreviewCluster, controller: string, inherited?: SecretValues) {
    this.#controller = controller;
    this.secrets = new SecretValues(inherited);
    this.overlay = new ObjectOverlay(dryRunServer(snapshot, this.#notes), {
      onRefused: (what) => this.stops.push(`it depends on ${what}`),
      // A Secret in a namespace that does not exist yet never reaches the server.
      onWrite: ({ kind }, object) => isSecret(kind) && this.secrets.note(object),
    });
    this.client = client.derive(
      { fieldManager: `kubewright-${controller}`, backend: this.overlay },
      { send: this.secrets.listeningTo(client.parts.requester.settings.send), logger: SILENT },
    );
  }

  wouldCall(verb: string, target: string): void {
    this.#outside.push({ verb, target });
  }

  doubt(caveat: string): void {
    this.#notes.caveats.add(caveat);
  }

  guarded<T>(work: () => T): T {
    return asUsers(
      (what) => this.stops.push(`it tried to ${what}. Skip that when ctx.dryRun is set, or give --allow-side-effects`),
      work,
    );
  }

  report(resource: string, outcome: Outcome, caveats: readonly string[] = []): RunPreview {
    const { secrets, overlay } = this;
    const message = "message" in outcome ? { message: secrets.hiddenIn(outcome.message) } : {};
    const reason = "reason" in outcome ? { reason: secrets.hiddenIn(outcome.reason) } : {};
    const hidden = ({ verb, target }: Action): Action => ({ verb, target: secrets.hiddenIn(target) });
    return {
      controller: this.#controller,
      resource,
      outcome: { ...outcome, ...reason, ...message },
      changes: overlay.entries.flatMap((entry) => changeOf(entry, secrets)),
      actions: this.#notes.actions.map(hidden),
      outside: this.#outside.map(hidden),
      caveats: secrets.hiddenIn([...this.#notes.caveats, ...caveats]),
      reads: [],
    };
  }
}
