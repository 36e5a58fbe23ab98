// The webhooks of one sandbox.
import type { Client } from "../../runtime/client/client.js";
import type { Logger } from "../../runtime/core/logger.js";
import type { Webhook } from "../../runtime/operator/webhooks.js";
import { CustomResourceDefinition } from "../../runtime/resource/kinds.generated.js";
import type { Conversion } from "../../runtime/webhooks/conversion/define.js";
import { definitionsOf } from "../../runtime/webhooks/definitions.js";
import { readPermissions } from "../../tooling/rbac/webhook-permissions.js";
import type { TestCluster } from "../../tooling/control-plane/cluster.js";
import { connectTo, type Endpoint } from "../../tooling/control-plane/endpoint.js";
import { grantAccess } from "../../tooling/control-plane/service-account.js";
import { serveLocally } from "../../tooling/control-plane/webhooks/local-webhooks.js";

export interface SandboxPlace {
  /** Unique in the cluster. */
  readonly name: string;
  /** In the sandbox's namespace. */
  readonly admin: Client;
  readonly endpoint: Endpoint;
  /** Undefined for the shared cluster, which another process runs. */
  readonly cluster: TestCluster | undefined;
  /** What marks the sandbox's cluster-scoped objects. */
  readonly label: string;
  readonly logger: Logger;
}

async function assertConverted(admin: Client, { name }: Conversion): Promise<void> {
  const url = (await admin.get(CustomResourceDefinition, { name }))?.spec.conversion?.webhook?.clientConfig?.url;
  if (url) return;
  throw new Error(
    `All tests share the conversion of ${name}, so it is served once. ` +
      "Import it in vitest.setup.ts, and give it to shareTestCluster: { conversions: [conversion] }",
  );
}

/** Only what lies in the sandbox, or carries its label or its name, is sent to its webhooks. */
function inSandbox(namespace: string, label: string): string {
  const subject = "(object != null ? object : oldObject).metadata";
  return [
    `request.?namespace.orValue('').contains('${namespace}')`,
    `${subject}.?name.orValue('').contains('${namespace}')`,
    `${subject}.?labels[?'${label}'].orValue('') == '${namespace}'`,
  ].join(" || ");
}

/** Returns the function that stops them. */
export async function serveInSandbox(
  webhooks: readonly Webhook[],
  { name, admin, endpoint, cluster, label, logger }: SandboxPlace,
): Promise<() => Promise<void>> {
  const { admissions, conversions } = definitionsOf(webhooks);
  const converters = webhooks.filter((it): it is Conversion => conversions.some((one) => one.name === it.name));
  if (cluster) await cluster.serveConversions(converters);
  else await Promise.all(converters.map((it) => assertConverted(admin, it)));
  if (admissions.length === 0) return () => Promise.resolve();

  const { namespace } = admin;
  const definitions = { admissions, conversions: [] };
  const grant = await grantAccess(admin, { name, namespace }, readPermissions(definitions), []);
  const reader = connectTo({ ...endpoint, token: grant.token, namespace });
  const release = (): Promise<void> => reader.close().then(() => grant.revoke());
  const scope = { namespacesFor: () => [], conditionFor: () => inSandbox(namespace, label) };
  const served = await serveLocally(definitions, { name, admin, reader, logger, scope }).catch(
    async (error: unknown) => {
      await release();
      throw error;
    },
  );
  return () => served.stop().finally(release);
}
