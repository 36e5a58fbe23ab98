import { resolve } from "node:path";
import { InputError, show } from "../../tooling/manifest/input-error.js";
import { formatObjects } from "../../tooling/manifest/parse.js";
import { isDnsLabel } from "../../runtime/schema/names.js";
import { chartOf, VARYING_PATHS } from "../deploy/helm/chart.js";
import { kustomizeBase, type Manifests, manifestsOf } from "../deploy/manifests/manifests.js";
import { loadProject } from "../../generator/project/project.js";
import { findStale } from "../../generator/project/stale.js";
import { applyChanges, type Changes } from "../../generator/project/write-files.js";
import { count, type Terminal } from "../terminal.js";

export interface ManifestsFlags {
  readonly only?: string[];
  readonly combined?: boolean;
  readonly out?: string;
  readonly helm?: string;
  readonly namespace?: string;
  readonly withNamespace?: boolean;
  readonly crds?: boolean;
}

async function writeChart(folder: string, flags: ManifestsFlags, terminal: Terminal): Promise<void> {
  if ((flags.only ?? flags.out ?? flags.namespace) !== undefined) {
    throw new InputError(
      "--helm takes none of --only, --out and --namespace. A chart holds the whole project, and its namespace is chosen when it is installed.",
    );
  }
  const project = await loadProject(".");
  const files = await chartOf(project, { combined: flags.combined, withCrds: flags.crds }, terminal);
  applyChanges(resolve(folder), findStale(resolve(folder), files, VARYING_PATHS, "manifests"));
  const { name } = project.config;
  terminal.print(
    `Wrote a chart of ${count(files.size, "file")}. Install it with: helm install ${name} ${folder} -n ${name}-system --create-namespace`,
  );
}

function writeBase(out: string, manifests: Manifests, isPartial: boolean, terminal: Terminal): void {
  const folder = resolve(out);
  const changesFor = (files: Map<string, Buffer>): Changes =>
    findStale(folder, files, ["crds", "operators", "namespace.yaml", "user-roles.yaml", "metrics.yaml"], "manifests");
  // With --only, the other operators are not stale. Dropping them would have a GitOps tool uninstall them.
  const kept = isPartial ? changesFor(kustomizeBase(manifests, [])).remove : [];
  const files = kustomizeBase(manifests, kept);
  applyChanges(folder, { ...changesFor(files), ...(isPartial && { remove: [] }) });
  terminal.print(
    `Wrote a kustomize base of ${count(files.size, "file")}. Apply it with: kubectl apply --server-side -k ${out}`,
  );
}

export async function manifestsCommand(flags: ManifestsFlags, terminal: Terminal): Promise<void> {
  const { only, combined, out, helm, namespace, withNamespace, crds } = flags;
  terminal.divertConsole();
  if (helm !== undefined) return writeChart(helm, flags, terminal);
  if (namespace !== undefined && !isDnsLabel(namespace)) {
    throw new InputError(
      `--namespace is ${show(namespace)}. It must be up to 63 lower-case letters, digits and hyphens.`,
    );
  }
  const manifests = await manifestsOf(
    await loadProject(".", only),
    { combined, namespace, withNamespace, withCrds: crds },
    terminal,
  );
  terminal.clearProgress();
  if (out === undefined) process.stdout.write(formatObjects([...manifests.values()].flat()));
  else writeBase(out, manifests, only !== undefined, terminal);
}
