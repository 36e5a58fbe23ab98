import type { ClusterFlags } from "../preview/open-project.js";
import { previewAll } from "../preview/preview.js";
import { previewLines, totalsOf } from "../preview/report.js";
import type { Terminal } from "../terminal.js";
import { withProject } from "./with-project.js";

export interface PreviewFlags extends ClusterFlags {
  readonly format: "text" | "json";
  readonly exitCode?: boolean;
}

export async function previewCommand(flags: PreviewFlags, terminal: Terminal): Promise<void> {
  const runs = await withProject(flags, terminal, (cluster) =>
    previewAll(cluster, flags.namespace, (text) => terminal.progress(text)),
  );
  const totals = totalsOf(runs);
  // The JSON format calls them doubts.
  const asJson = runs.map(({ caveats, reads, ...run }) => ({ ...run, doubts: caveats, reads }));
  if (flags.format === "json") terminal.print(JSON.stringify({ runs: asJson, totals }, undefined, 2));
  else terminal.printLines(previewLines(runs));
  const hasChanges = runs.some(({ changes, actions, outside }) => changes.length + actions.length + outside.length > 0);
  // A run that was not seen to its end may have changes too, so it is never a 0.
  if (flags.exitCode) {
    process.exitCode = hasChanges ? 2 : Math.min(1, totals.fail + totals.notPreviewed + totals.inDoubt);
  }
}
