import { resolve } from "node:path";
import { formatObjects } from "../../runtime/manifest/parse.js";
import { kustomizeBase, manifestsOf } from "../deploy/manifests.js";
import { loadProject } from "../project/project.js";
import { findStale } from "../project/stale.js";
import { applyChanges, type Changes } from "../project/write-files.js";
import { count, type Terminal } from "./terminal.js";

export interface ManifestsFlags {
  readonly only?: string[];
  readonly combined?: boolean;
  readonly out?: string;
}

export async function manifestsCommand({ only, combined, out }: ManifestsFlags, terminal: Terminal): Promise<void> {
  // What the user's modules print while they load must not end up in the YAML.
  globalThis.console = new console.Console(process.stderr);
  const manifests = await manifestsOf(await loadProject(".", only), combined, terminal);
  terminal.clearProgress();
  if (out === undefined) return void process.stdout.write(formatObjects([...manifests.values()].flat()));
  const folder = resolve(out);
  const changesFor = (files: Map<string, Buffer>): Changes =>
    findStale(folder, files, ["crds", "operators"], "manifests");
  // With --only, the other operators are not stale. Dropping them would have a GitOps tool uninstall them.
  const kept = only ? changesFor(kustomizeBase(manifests, [])).remove : [];
  const files = kustomizeBase(manifests, kept);
  applyChanges(folder, { ...changesFor(files), ...(only && { remove: [] }) });
  terminal.print(
    `Wrote a kustomize base of ${count(files.size, "file")}. Apply it with: kubectl apply --server-side -k ${out}`,
  );
}
