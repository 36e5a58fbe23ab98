// The user's code shares this process. If it ends the process, that is never taken for a result, and prints no secret.
import { explainError } from "../../runtime/core/errors.js";
import { type OpenProject, openProject, type ClusterFlags } from "../preview/open-project.js";
import { SecretValues } from "../../tooling/simulation/secret-values.js";
import type { Terminal } from "../terminal.js";

export async function withProject<T>(
  flags: ClusterFlags,
  terminal: Terminal,
  work: (cluster: OpenProject) => Promise<T>,
): Promise<T> {
  const everySecret = new SecretValues();
  const onEarlyExit = (): void => {
    terminal.error("The project's code called process.exit, or awaits what can never happen. There is no result.");
    process.exitCode = 1;
  };
  process.on("exit", onEarlyExit);
  process.on("uncaughtException", (error) => {
    process.off("exit", onEarlyExit);
    const message = everySecret.hiddenIn(explainError(error));
    terminal.error(`An exception was not caught, as from a timer. It would end the operator too: ${message}`);
    process.exit(1);
  });
  // The operator outlives these too. One that is the guard's refusal has been noted already.
  process.on("unhandledRejection", () => undefined);
  try {
    const cluster = await openProject(flags, everySecret);
    return await work(cluster).finally(() => cluster.client.close());
  } finally {
    process.off("exit", onEarlyExit);
  }
}
