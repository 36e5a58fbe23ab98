import { gatherFacts } from "../explain/facts.js";
import { explanationLines } from "../explain/report.js";
import type { StageFlags } from "../preview/open-stage.js";
import type { Terminal } from "../terminal.js";
import { withStage } from "./with-stage.js";

export async function explainCommand(subject: string, flags: StageFlags, terminal: Terminal): Promise<void> {
  const facts = await withStage(flags, terminal, (stage) =>
    gatherFacts(stage, subject, flags.namespace ?? stage.defaultNamespace),
  );
  terminal.printLines(explanationLines(facts));
}
