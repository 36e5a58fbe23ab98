import { gatherFacts } from "../explain/facts.js";
import { explanationLines } from "../explain/report.js";
import type { ClusterFlags } from "../preview/open-project.js";
import type { Terminal } from "../terminal.js";
import { withProject } from "./with-project.js";

export async function explainCommand(subject: string, flags: ClusterFlags, terminal: Terminal): Promise<void> {
  const facts = await withProject(flags, terminal, (cluster) =>
    gatherFacts(cluster, subject, flags.namespace ?? cluster.defaultNamespace),
  );
  terminal.printLines(explanationLines(facts));
}
