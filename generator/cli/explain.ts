import { gatherFacts } from "../explain/facts.js";
import { explanationLines } from "../explain/report.js";
import { openStage, type StageFlags } from "../preview/open-stage.js";
import type { Terminal } from "./terminal.js";

export async function explainCommand(subject: string, flags: StageFlags, terminal: Terminal): Promise<void> {
  const stage = await openStage(flags);
  const facts = await gatherFacts(stage, subject, flags.namespace ?? stage.defaultNamespace).finally(() =>
    stage.client.close(),
  );
  terminal.printLines(explanationLines(facts));
}
