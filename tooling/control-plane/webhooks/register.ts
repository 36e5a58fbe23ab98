// Points a test cluster at webhooks, and waits until that has taken effect.
import type { Client } from "../../../runtime/client/client.js";
import { messageOf } from "../../../runtime/core/errors.js";
import {
  CustomResourceDefinition,
  MutatingWebhookConfiguration,
  type ValidatingWebhook,
  ValidatingWebhookConfiguration,
} from "../../../runtime/resource/kinds.generated.js";
import type { ConversionDefinition } from "../../../runtime/webhooks/conversion/definition.js";
import type { Definitions } from "../../../runtime/webhooks/definitions.js";
import {
  conversionEntry,
  missingSpoke,
  mutatingEntries,
  type Placement,
  validatingEntries,
} from "../../../runtime/webhooks/registration.js";
import { untilNothingPending } from "../wait.js";
import { type Canary, NOT_CANARY } from "./canary.js";

const WAIT = { timeoutMs: 30_000 };
/** What the server shows for a version that lists no columns. */
const AGE_COLUMN = { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" };

function sparingCanary<T extends ValidatingWebhook>(entry: T): T {
  return {
    ...entry,
    objectSelector: { matchExpressions: [...(entry.objectSelector?.matchExpressions ?? []), NOT_CANARY] },
  };
}

export async function registerAdmissions(
  admin: Client,
  name: string,
  definitions: Definitions,
  placement: Placement,
  canary: Canary,
): Promise<void> {
  const mutating = [...mutatingEntries(definitions, placement).map(sparingCanary), canary.entry("mutate", placement)];
  const validating = [
    ...validatingEntries(definitions, placement).map(sparingCanary),
    canary.entry("validate", placement),
  ];
  await admin.apply(MutatingWebhookConfiguration, { metadata: { name }, webhooks: mutating }, { force: true });
  await admin.apply(ValidatingWebhookConfiguration, { metadata: { name }, webhooks: validating }, { force: true });
  await untilNothingPending("The server does not call the webhooks", () => canary.probe(admin), WAIT);
}

export async function unregisterAdmissions(admin: Client, name: string): Promise<void> {
  await admin.delete(MutatingWebhookConfiguration, { name });
  await admin.delete(ValidatingWebhookConfiguration, { name });
}

export async function unregisterConversion(admin: Client, name: string): Promise<void> {
  if (!(await admin.get(CustomResourceDefinition, { name }))) return;
  const body = [{ op: "add", path: "/spec/conversion", value: { strategy: "None" } }];
  await admin.patch(CustomResourceDefinition, { name }, { type: "json", body });
}

/** `mark` goes into a column's description in the same write. Once a table shows it, the server has the new address too. */
export async function registerConversion(
  admin: Client,
  definition: ConversionDefinition,
  placement: Placement,
  mark: string,
): Promise<void> {
  const { name } = definition;
  const crd = await admin.get(CustomResourceDefinition, { name });
  if (!crd) throw new Error(`The cluster has no CRD ${name} to convert. List it in the config's crds.`);
  const { versions, group, names } = crd.spec;
  const missing = missingSpoke(
    definition,
    versions.map((it) => it.name),
  );
  if (missing) throw new Error(missing);
  // A request at a deprecated version would print its warning in every run.
  const current = versions.findIndex(({ served, deprecated }) => served && !deprecated);
  const index =
    current >= 0
      ? current
      : Math.max(
          0,
          versions.findIndex(({ served }) => served),
        );
  const [first = AGE_COLUMN, ...others] = versions[index]?.additionalPrinterColumns ?? [];
  const body = [
    { op: "add", path: "/spec/conversion", value: conversionEntry(definition, placement) },
    {
      op: "add",
      path: `/spec/versions/${index}/additionalPrinterColumns`,
      value: [{ ...first, description: mark }, ...others],
    },
  ];
  await admin.patch(CustomResourceDefinition, { name }, { type: "json", body });

  const request = {
    path: `/apis/${group}/${versions[index]?.name}/${names.plural}`,
    query: { limit: 1 },
    headers: { accept: "application/json;as=Table;v=v1;g=meta.k8s.io" },
  };
  const pending = (): Promise<string[]> =>
    admin.request(request).then(
      (table) => (JSON.stringify(table).includes(mark) ? [] : ["it still has the earlier CRD"]),
      (error: unknown) => [messageOf(error)],
    );
  await untilNothingPending(`The server does not use the conversion of ${name}`, pending, WAIT);
}
