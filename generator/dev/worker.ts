// The process that runs the controllers for `kubewright dev`. One waits, already loaded, for each save.
import { on } from "node:events";
import { pathToFileURL } from "node:url";
import { messageOf } from "../../runtime/core/errors.js";
import { printable } from "../../runtime/core/log-format.js";
import { loggerFrom } from "../../runtime/core/logger.js";
import { createLogger } from "../../runtime/operator/logs.js";
import { startOperator } from "../../runtime/operator/operator.js";
import { permissionsOf } from "../../runtime/operator/permissions.js";
import { isBug } from "../../runtime/queue/workers.js";
import { connectTo, type Endpoint } from "../../runtime/testing/endpoint.js";
import { pickControllers } from "../project/controllers.js";
import type { FromWorker, ToWorker } from "./protocol.js";
import { runLine } from "./run-line.js";

const text = createLogger("debug", "text");
// A run's own line reports its failure. A bug is logged too, for its stack.
const logger = loggerFrom((level, message, fields) => {
  if (message !== "The run failed" || isBug(fields.error)) text[level](message, fields);
});
const messages = on(process, "message");
const tell = (message: FromWorker): void => void process.send?.(message);

async function next<Type extends ToWorker["type"]>(): Promise<Extract<ToWorker, { type: Type }>> {
  return ((await messages.next()).value as [Extract<ToWorker, { type: Type }>])[0];
}

process.setSourceMapsEnabled(true);
process
  .on("disconnect", () => process.exit())
  .on("unhandledRejection", (error) => logger.error("A promise was rejected and never awaited", { error }));
// Ctrl-C reaches the whole process group, and is the parent's to handle.
process.on("SIGINT", () => undefined);

try {
  const { bundle, only } = await next<"load">();
  const modules = (await import(pathToFileURL(bundle).href)) as { default: Parameters<typeof pickControllers>[0] };
  const controllers = pickControllers(modules.default, only).map(({ controller }) => controller);
  tell({
    type: "loaded",
    permissions: Object.fromEntries(controllers.map(({ name, definition }) => [name, permissionsOf([definition], [])])),
  });

  const { endpoints, namespaces, labelSelector } = await next<"start">();
  const onRun = (report: Parameters<typeof runLine>[0]): void =>
    console.log(`${new Date().toTimeString().slice(0, 8)} ${printable(runLine(report))}`);
  await Promise.all(
    controllers.map((controller) => {
      const client = connectTo(endpoints[controller.name] as Endpoint);
      return startOperator({
        controllers: [controller],
        client,
        namespaces,
        labelSelector,
        logger,
        onRun,
        cacheSyncTimeoutMs: 15_000,
      });
    }),
  );
  tell({ type: "started" });
} catch (error) {
  tell({ type: "failed", message: messageOf(error) });
}
