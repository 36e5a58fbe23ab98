import { createClient } from "../../runtime/client/create-client.js";
import { operatorNamespace } from "../../runtime/operator/config.js";
import { InputError, show } from "../../tooling/manifest/input-error.js";
import { loadProject } from "../../generator/project/project.js";
import type { Terminal } from "../terminal.js";
import { findInstallation } from "../uninstall/installation.js";
import { Uninstall } from "../uninstall/uninstall.js";

export interface UninstallFlags {
  readonly context: string;
  readonly kubeconfig?: string;
  readonly namespace?: string;
  readonly combined?: boolean;
  readonly deleteResources?: boolean;
  readonly keepCrds?: boolean;
  readonly dryRun?: boolean;
  readonly timeout: string;
}

/** What `manifests` warns of does not matter to what is being removed. */
const SILENT = { warn: () => undefined, progress: () => undefined };

export async function uninstallCommand(flags: UninstallFlags, terminal: Terminal): Promise<void> {
  const { kubeconfig, context, combined, keepCrds, deleteResources, dryRun = false, timeout } = flags;
  if (!context) throw new InputError("--context is empty. Name the cluster's context.");
  if (!/^\d+$/.test(timeout)) throw new InputError(`--timeout is ${show(timeout)}. It takes a number of seconds.`);
  const project = await loadProject(".");
  const namespace = flags.namespace ?? operatorNamespace(project.config);
  const client = await createClient({ kubeconfig, context, fieldManager: "kubewright-uninstall" });
  try {
    const installation = await findInstallation(client, project, { namespace, combined }, SILENT);
    // CRDs alone may be another operator's.
    if (installation.objects.length === 0) return terminal.print(`Nothing of ${project.config.name} is installed.`);
    await new Uninstall(client, project, installation, {
      resources: keepCrds ? "keep" : deleteResources ? "delete" : "refuse",
      dryRun,
      timeoutMs: Number(timeout) * 1000,
      say: (line) => terminal.print(line),
    }).run();
  } finally {
    await client.close();
  }
  if (dryRun) return;
  terminal.print(
    keepCrds
      ? `The namespace ${namespace} stays. A later install needs the records in it.`
      : `The namespace stays. If nothing else uses it: kubectl delete namespace ${namespace}`,
  );
}
