// What tells an API server of webhooks. Pure: manifests, `dev` and sandboxes differ only in the address.
import { groupOf, type Kind } from "../resource/kind.js";
import type { MutatingWebhook, ValidatingWebhook } from "../resource/kinds.generated.js";
import type { LabelSelector, LabelSelectorRequirement } from "../resource/selector.js";
import type { AdmissionDefinition } from "./admission/define.js";
import type { ConversionDefinition } from "./conversion/define.js";
import { type Definitions, mutators, pathOf, validators } from "./definitions.js";

export type ClientConfig = ValidatingWebhook["clientConfig"];

export interface Placement {
  clientConfigFor(path: string): ClientConfig;
  /** What a namespace must be for its objects of this kind to be sent, beyond the webhook's own selector. */
  namespacesFor(kind: Kind): readonly LabelSelectorRequirement[];
  /** A CEL expression that a request must meet too. */
  readonly condition?: string | undefined;
}

const NAMESPACE_NAME = "kubernetes.io/metadata.name";

/** An empty list of `watched` namespaces means all. */
export function namespaceRequirements(
  watched: readonly string[] = [],
  spared: readonly string[] = [],
): LabelSelectorRequirement[] {
  return [
    ...(watched.length > 0 ? [{ key: NAMESPACE_NAME, operator: "In", values: watched }] : []),
    ...(spared.length > 0 ? [{ key: NAMESPACE_NAME, operator: "NotIn", values: spared }] : []),
  ];
}

const IS_CONTENT = "!(key in ['metadata', 'status'])";

/** Lets an update through if it changes only finalizers, owners or the status, even while the webhook is down. */
const CHANGES_CONTENT = [
  "request.operation != 'UPDATE'",
  "request.?subResource.orValue('') != ''",
  "object.metadata.?labels != oldObject.metadata.?labels",
  "object.metadata.?annotations != oldObject.metadata.?annotations",
  `object.exists(key, ${IS_CONTENT} && (!(key in oldObject) || object[key] != oldObject[key]))`,
  `oldObject.exists(key, ${IS_CONTENT} && !(key in object))`,
].join(" || ");

function selectorOf(requirements: readonly LabelSelectorRequirement[]): LabelSelector | undefined {
  return requirements.length > 0 ? { matchExpressions: requirements } : undefined;
}

function entryOf(
  definition: AdmissionDefinition,
  action: "mutate" | "validate",
  operations: readonly string[],
  placement: Placement,
): ValidatingWebhook {
  const { name, kind, subresources } = definition;
  // One version only: the server converts writes of the others to it.
  const target = { apiGroups: [groupOf(kind)], apiVersions: [kind.apiVersion.split("/").at(-1) ?? ""] };
  const inner = operations.includes("UPDATE") ? subresources.map((it) => `${kind.plural}/${it}`) : [];
  return {
    name: `${name}.${action}.kubewright.dev`,
    admissionReviewVersions: ["v1"],
    clientConfig: placement.clientConfigFor(pathOf(action, definition)),
    rules: [
      { ...target, resources: [kind.plural], operations },
      ...(inner.length > 0 ? [{ ...target, resources: inner, operations: ["UPDATE"] }] : []),
    ],
    matchPolicy: "Equivalent",
    matchConditions: [
      { name: "changes-content", expression: CHANGES_CONTENT },
      ...(placement.condition ? [{ name: "in-scope", expression: placement.condition }] : []),
    ],
    objectSelector: selectorOf(definition.objectRequirements),
    namespaceSelector: selectorOf([...definition.namespaceRequirements, ...placement.namespacesFor(kind)]),
    failurePolicy: definition.failurePolicy,
    sideEffects: "None",
    timeoutSeconds: definition.timeoutMs / 1000,
  };
}

export function mutatingEntries(definitions: Definitions, placement: Placement): MutatingWebhook[] {
  return mutators(definitions).map((it) => ({
    ...entryOf(it, "mutate", ["CREATE", "UPDATE"], placement),
    reinvocationPolicy: "IfNeeded",
  }));
}

export function validatingEntries(definitions: Definitions, placement: Placement): ValidatingWebhook[] {
  return validators(definitions).map((it) =>
    entryOf(
      it,
      "validate",
      [...(it.validate ? ["CREATE", "UPDATE"] : []), ...(it.validateDelete ? ["DELETE"] : [])],
      placement,
    ),
  );
}

/** A CRD's `spec.conversion`. */
export function conversionEntry(
  definition: ConversionDefinition,
  placement: Pick<Placement, "clientConfigFor">,
): object {
  const clientConfig = placement.clientConfigFor(pathOf("convert", definition));
  return { strategy: "Webhook", webhook: { conversionReviewVersions: ["v1"], clientConfig } };
}

/** What must trust the webhooks' certificate. */
export interface Trusters {
  /** Whether there is a MutatingWebhookConfiguration of the service's name. */
  readonly mutating: boolean;
  /** The same, for a ValidatingWebhookConfiguration. */
  readonly validating: boolean;
  /** The names of the CRDs that are converted. */
  readonly crds: readonly string[];
}

export function trustersOf(definitions: Definitions): Trusters {
  return {
    mutating: mutators(definitions).length > 0,
    validating: validators(definitions).length > 0,
    crds: definitions.conversions.map(({ name }) => name),
  };
}

/** Says so if a CRD lists a version that cannot be converted. */
export function missingSpoke(
  { name, kind, hub, spokes }: ConversionDefinition,
  versions: readonly string[],
): string | undefined {
  const missing = versions.filter((version) => ![hub, ...spokes].some((it) => it.name === version));
  if (missing.length === 0) return undefined;
  return `${name} lists ${missing.join(" and ")}, for which its conversion has no spoke. Run: kubewright add conversion ${kind.kind}`;
}
