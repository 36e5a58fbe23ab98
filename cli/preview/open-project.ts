import { transform } from "esbuild";
import { createClient } from "../../runtime/client/create-client.js";
import { InputError } from "../../tooling/manifest/input-error.js";
import { operatorNamespace } from "../../runtime/operator/config.js";
import { loadProject, type Project } from "../../generator/project/project.js";
import { forceDryRun } from "../../tooling/simulation/force-dry-run.js";
import { asOurs, refuseSideEffects } from "../../tooling/simulation/guard.js";
import { watchedNamespaces } from "../deploy/watched-namespaces.js";
import type { PreviewCluster } from "./preview-attempt.js";
import { RemoteSnapshots } from "./remote-snapshots.js";
import type { SecretValues } from "../../tooling/simulation/secret-values.js";
import { Snapshot } from "../../tooling/simulation/snapshot.js";

export interface ClusterFlags {
  readonly context: string;
  readonly kubeconfig?: string;
  readonly namespace?: string;
  readonly only?: string[];
  readonly allowSideEffects?: boolean;
}

export interface OpenProject extends PreviewCluster {
  readonly project: Project;
  /** Where the operator runs. */
  readonly operatorNamespace: string;
  /** The context's. */
  readonly defaultNamespace: string;
}

function dropWrite(...args: unknown[]): boolean {
  const done = args.at(-1);
  if (typeof done === "function") queueMicrotask(done as () => void);
  return true;
}

/**
 * Takes over this process: the user's modules load under the guard, and what they print is dropped, as it could hold a secret.
 * `everySecret` learns of each Secret that any run reads or writes.
 */
export async function openProject(
  { context, kubeconfig, only, allowSideEffects }: ClusterFlags,
  everySecret: SecretValues,
): Promise<OpenProject> {
  if (!context) throw new InputError("--context is empty. Name the cluster's context.");
  const base = await createClient({ kubeconfig, context, onWarning: () => undefined });
  for (const stream of [process.stdout, process.stderr]) stream.write = dropWrite;
  // The compiler's own process must be running before the guard is.
  await asOurs(() => transform(""));
  if (!allowSideEffects) refuseSideEffects();
  const project = await loadProject(".", only);
  const namespace = operatorNamespace(project.config);
  const send = everySecret.listeningTo(forceDryRun(base.parts.requester.settings.send));
  const client = base.derive({ namespace }, { send });
  return {
    project,
    client,
    snapshot: new Snapshot(client),
    remotes: new RemoteSnapshots(client, (remote) => everySecret.listeningTo(remote)),
    watched: await watchedNamespaces(client, project.config),
    allowsSideEffects: allowSideEffects ?? false,
    operatorNamespace: namespace,
    defaultNamespace: base.namespace,
  };
}
