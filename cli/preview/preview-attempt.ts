// One attempt at a run: its overlay, its client, and the report of what it did.
import type { Client } from "../../runtime/client/client.js";
import { loggerFrom } from "../../runtime/core/logger.js";
import { isSecret } from "../../runtime/resource/kind.js";
import { type Action, dryRunServer, type DryRunNotes } from "../../tooling/simulation/dry-run-server.js";
import { asUsers } from "../../tooling/simulation/guard.js";
import { ObjectOverlay } from "../../tooling/simulation/object-overlay.js";
import { SecretValues } from "../../tooling/simulation/secret-values.js";
import type { SimulatedRemote } from "../../tooling/simulation/simulated-remotes.js";
import type { Snapshot } from "../../tooling/simulation/snapshot.js";
import { type Change, changeOf } from "./changes.js";
import type { RemoteSnapshot, RemoteSnapshots } from "./remote-snapshots.js";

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
  readonly remotes: RemoteSnapshots;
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
  readonly #remotes = new Map<RemoteSnapshot, SimulatedRemote>();
  readonly #outside: Action[] = [];
  readonly #notes: DryRunNotes = { actions: [], caveats: new Set() };

  constructor({ client, snapshot }: PreviewCluster, controller: string, inherited?: SecretValues) {
    this.#controller = controller;
    this.secrets = new SecretValues(inherited);
    ({ overlay: this.overlay, client: this.client } = this.#overlaid(client, snapshot));
  }

  /** `name` is what the report calls the cluster. */
  enter(remote: RemoteSnapshot, name: string): SimulatedRemote {
    const { identity, snapshot } = remote;
    const known = this.#remotes.get(remote);
    if (known) return known;
    const view = {
      home: undefined,
      watched: undefined,
      // `objectsOf` has listed whatever is read.
      onUnlisted: () => undefined,
      onUnreadable: (why: string) => void this.stops.push(`in the cluster of ${name}, ${why}`),
    };
    const entered: SimulatedRemote = {
      is: "up",
      place: name,
      identity,
      ...this.#overlaid(remote.client, snapshot),
      kinds: snapshot.kinds,
      async objectsOf(kind, namespace) {
        await snapshot.load(kind, namespace);
        return snapshot.baseOf(kind, { ...view, home: namespace });
      },
    };
    this.#remotes.set(remote, entered);
    return entered;
  }

  #overlaid(real: Client, snapshot: Snapshot): { overlay: ObjectOverlay; client: Client } {
    const overlay = new ObjectOverlay(dryRunServer(snapshot, this.#notes), {
      onRefused: (what) => this.stops.push(`it depends on ${what}`),
      // A Secret in a namespace that does not exist yet never reaches the server.
      onWrite: ({ kind }, object) => isSecret(kind) && this.secrets.note(object),
    });
    const client = real.derive(
      { fieldManager: `kubewright-${this.#controller}`, backend: overlay },
      { send: this.secrets.listeningTo(real.parts.requester.settings.send), logger: SILENT },
    );
    return { overlay, client };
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
    const changesIn = ({ entries }: ObjectOverlay): Change[] => entries.flatMap((entry) => changeOf(entry, secrets));
    const remoteChanges = [...this.#remotes.values()].flatMap((remote) =>
      changesIn(remote.overlay).map((change) => ({ ...change, cluster: remote.place })),
    );
    return {
      controller: this.#controller,
      resource,
      outcome: { ...outcome, ...reason, ...message },
      changes: [...changesIn(overlay), ...remoteChanges],
      actions: this.#notes.actions.map(hidden),
      outside: this.#outside.map(hidden),
      caveats: secrets.hiddenIn([...this.#notes.caveats, ...caveats]),
      reads: [],
    };
  }
}
