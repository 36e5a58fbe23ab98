// The process that runs the controllers for `kubewright dev`. One waits, already loaded, for each save.
import { on } from "node:events";
import { pathToFileURL } from "node:url";
import { hasInventory } from "../../runtime/controller/define/definition.js";
import { runLine } from "../../runtime/controller/run/run-log-line.js";
import { messageOf } from "../../runtime/core/errors.js";
import { printable } from "../../runtime/core/log-format.js";
import { loggerFrom } from "../../runtime/core/logger.js";
import { createLogger } from "../../runtime/operator/logs.js";
import { startOperator } from "../../runtime/operator/operator.js";
import { permissionsOf } from "../../tooling/rbac/controller-permissions.js";
import { isBug } from "../../runtime/queue/workers.js";
import type { Kind } from "../../runtime/resource/kind.js";
import { connectTo, type Endpoint } from "../../tooling/control-plane/endpoint.js";
import { thingMakersIn } from "../../tooling/control-plane/outside-things.js";
import { definitionsOf } from "../../runtime/webhooks/definitions.js";
import { readPermissions } from "../../tooling/rbac/webhook-permissions.js";
import { namespaceRequirements } from "../../runtime/webhooks/registration.js";
import { findParts, type Modules, pickParts } from "../../generator/project/parts.js";
import { type FromWorker, STOP_SIGNALS, type ToWorker } from "./protocol.js";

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
// These reach the whole process group, and are the parent's to handle. It still needs the controllers then.
for (const signal of STOP_SIGNALS) process.on(signal, () => undefined);

try {
  const { bundle, only } = await next<"load">();
  const all = findParts(((await import(pathToFileURL(bundle).href)) as { default: Modules }).default);
  const picked = pickParts(all, only);
  const controllers = picked.controllers.map(({ controller }) => controller);
  // No controller can read a kind whose conversion is down, so --only leaves out just admission.
  const definitions = {
    admissions: definitionsOf(picked.webhooks.map(({ webhook }) => webhook)).admissions,
    conversions: definitionsOf(all.webhooks.map(({ webhook }) => webhook)).conversions,
  };
  const hasWebhooks = definitions.admissions.length + definitions.conversions.length > 0;
  tell({
    type: "loaded",
    permissions: Object.fromEntries(controllers.map(({ name, definition }) => [name, permissionsOf([definition])])),
    webhookReads: hasWebhooks ? readPermissions(definitions) : undefined,
    converted: definitions.conversions.map(({ name }) => name),
    hasRemote: controllers.some(({ definition }) => definition.remote),
    thingMakers: thingMakersIn(controllers.map(({ definition }) => definition)),
    needRecords: controllers.flatMap(({ name, definition }) =>
      definition.externals.length > 0 || hasInventory(definition) ? name : [],
    ),
  });

  const { endpoints, webhooks, namespaces, namespaceSelector, labelSelector, yieldsToLeaderIn } = await next<"start">();
  if (webhooks) {
    const { serveLocally } = await import("../../tooling/control-plane/webhooks/local-webhooks.js");
    const scope = {
      namespacesFor: (kind: Kind) => namespaceRequirements(kind, { namespaces, namespaceSelector }),
    };
    const clients = { admin: connectTo(webhooks.admin), reader: connectTo(webhooks.reader) };
    await serveLocally(definitions, { name: webhooks.name, ...clients, logger, scope });
  }
  const onRun = (report: Parameters<typeof runLine>[0]): void =>
    console.log(`${new Date().toTimeString().slice(0, 8)} ${printable(runLine(report))}`);
  await Promise.all(
    controllers.map((controller) => {
      const client = connectTo(endpoints[controller.name] as Endpoint);
      return startOperator({
        controllers: [controller],
        client,
        namespaces,
        namespaceSelector,
        labelSelector,
        yieldsToLeaderIn,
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
