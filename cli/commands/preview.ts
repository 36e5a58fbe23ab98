import type { StageFlags } from "../preview/open-stage.js";
import { previewAll } from "../preview/preview.js";
import { previewLines, totalsOf } from "../preview/report.js";
import type { Terminal } from "../terminal.js";
import { withStage } from "./with-stage.js";

export interface PreviewFlags extends StageFlags {
  readonly format: "text" | "json";
  readonly exitCode?: boolean;
}

export async function previewCommand(flags: PreviewFlags, terminal: Terminal): Promise<void> {
  const runs = await withStage(flags, terminal, (stage) =>
    previewAll(stage, flags.namespace, (text) => terminal.progress(text)),
  );
  const totals = totalsOf(runs);
  if (flags.format === "json") terminal.print(JSON.stringify({ runs, totals }, undefined, 2));
  else terminal.printLines(previewLines(runs));
  const hasChanges = runs.some(({ changes, actions }) => changes.length + actions.length > 0);
  // A run that was not seen to its end may have changes too, so it is never a 0.
  if (flags.exitCode) {
    process.exitCode = hasChanges ? 2 : Math.min(1, totals.fail + totals.notPreviewed + totals.inDoubt);
  }
}
