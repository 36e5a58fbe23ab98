// Turns a changed ConfigMap or Secret into an edit that restarts a workload's pods.
import type { Client } from "../../client/client.js";
import { TerminalError } from "../../core/errors.js";
import type { Draft, Kind } from "../../resource/kind.js";
import type { Container } from "../../resource/kinds.generated.js";
import { describe, type ObjectRef, type StoredObject } from "../../resource/metadata.js";
import { LAST_RELOADED_FROM } from "../annotations.js";
import { annotate, podTemplateOf } from "../pod-template.js";
import { updateWorkload, type UpdateWorkloadOptions } from "../update.js";
import { type ConfigSource, configHash } from "./config-hash.js";
import { ownRecordOf, recordedHash, recordHash } from "./recorded-hashes.js";
import { containerFor } from "./references.js";
import { envNameFor, isVariableOf } from "./stamps.js";

/** Options of `reloadWorkload`. */
export interface ReloadOptions extends UpdateWorkloadOptions {
  /** The ConfigMap or Secret that changed. */
  readonly source: ConfigSource;
  /** Whether the source has been deleted. Its hash is then empty, and its variable is removed. */
  readonly deleted?: boolean | undefined;
  /** `env-vars` (the default) sets a variable in one container. `annotations` changes only the pod template's annotation. */
  readonly strategy?: "env-vars" | "annotations" | undefined;
  /** Which container gets the variable. Default: the one that uses the source. */
  readonly container?: "using" | "first" | undefined;
}

/** Returns false if there was no variable to remove. */
function setVariable(container: Draft<Container>, source: ConfigSource, value: string): boolean {
  const name = envNameFor(source);
  const env = container.env ?? [];
  const own = env.findIndex((variable) => variable.name === name);
  const index = own >= 0 ? own : env.findIndex((variable) => isVariableOf(source, variable));
  if (value !== "") {
    container.env = index < 0 ? [...env, { name, value }] : env.with(index, { name, value });
    return true;
  }
  if (index < 0) return false;
  // The others keep their order, since `$(NAME)` sees only the variables before it.
  container.env = env.toSpliced(index, 1);
  return true;
}

/** Restarts a workload's pods for a changed ConfigMap or Secret, as Reloader does. False if they already have that data. */
export async function reloadWorkload(
  client: Client,
  kind: Kind,
  ref: ObjectRef,
  options: ReloadOptions,
): Promise<boolean> {
  const { source, strategy = "env-vars" } = options;
  const hash = options.deleted ? "" : configHash(source);
  let onlyRecords = false;
  const change = (draft: Draft<StoredObject>): boolean => {
    const isCurrent = recordedHash(kind, draft, source, options.workload) === hash;
    // Reloader's hash is replaced in the record, which restarts nothing, so that a change that collides with it is seen.
    onlyRecords = isCurrent && ownRecordOf(draft, source) !== hash;
    if (onlyRecords) recordHash(kind, draft, source, hash);
    if (isCurrent) return onlyRecords;
    const template = podTemplateOf(kind, draft, options.workload);
    const pod = template.spec;
    const container = pod && containerFor(pod, source, options.container ?? "using");
    if (!container) throw new TerminalError(`${describe(kind, ref)} has no container to reload.`);
    if (strategy === "env-vars" && !setVariable(container, source, hash)) return false;
    const reloadedFrom = {
      kind: source.kind.toLowerCase(),
      name: source.metadata.name,
      namespace: source.metadata.namespace ?? draft.metadata.namespace,
      hash,
      containers: [container.name],
      reloadedAt: new Date(client.clock.now()).toISOString(),
    };
    annotate(template, LAST_RELOADED_FROM, JSON.stringify(reloadedFrom));
    recordHash(kind, draft, source, hash);
    return true;
  };
  return (await updateWorkload(client, kind, ref, change, options)) && !onlyRecords;
}
