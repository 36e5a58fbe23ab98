// Starts the supervisors that the given kinds need.
import type { Client } from "../client/client.js";
import { type Kind, resourceName } from "../resource/kind.js";
import { type EventSource, supervisePauses, watchDeployments } from "./strategies/pause.js";
import { superviseReplacements } from "./strategies/resume.js";
import { knownStrategy, type WorkloadStrategy } from "./strategies/strategy.js";

/** Options of `superviseWorkloads`. */
export interface SuperviseOptions {
  /** The kinds that you update. */
  readonly kinds: readonly Kind[];
  /** Default: all. */
  readonly namespaces?: readonly string[] | undefined;
  readonly signal: AbortSignal;
  /** @internal */
  readonly strategyOf?: (kind: Kind) => WorkloadStrategy | undefined;
  /** @internal A watch that is open already. Its objects need only the annotation of a pause. */
  readonly eventsOf?: (kind: Kind) => EventSource;
}

/**
 * Finishes what `updateWorkload` leaves for later, until `signal` aborts: it resumes paused Deployments, and creates
 * Jobs that a crash or a refusal left saved. A controller with `workloads` runs it for you.
 */
export async function superviseWorkloads(client: Client, options: SuperviseOptions): Promise<void> {
  const { kinds, namespaces = [], signal, strategyOf = knownStrategy } = options;
  const mayBeRecreated = (kind: Kind): boolean => (strategyOf(kind)?.update ?? "recreate") === "recreate";
  const pausable = kinds.find((kind) => resourceName(kind) === "deployments.apps");
  const supervisors: Promise<void>[] = [];
  if (pausable) {
    const sources = options.eventsOf ? [options.eventsOf(pausable)] : watchDeployments(client, namespaces, signal);
    supervisors.push(supervisePauses(client, sources, signal));
  }
  if (kinds.some(mayBeRecreated)) supervisors.push(superviseReplacements(client, kinds, namespaces, signal));
  await Promise.all(supervisors);
}
