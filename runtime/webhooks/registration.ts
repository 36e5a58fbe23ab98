// What tells an API server of webhooks. Pure: manifests, `dev` and sandboxes differ only in the address.
import { groupOf, type Kind, resourceName } from "../resource/kind.js";
import type { MutatingWebhook, ValidatingWebhook } from "../resource/kinds.generated.js";
import {
  type LabelSelector,
  type LabelSelectorRequirement,
  requirementsOf,
  type Selector,
} from "../resource/selector.js";
import type { AdmissionDefinition } from "./admission/definition.js";
import { mayMeetScale } from "./admission/scale.js";
import { countKey } from "./conversion/annotations.js";
import type { ConversionDefinition } from "./conversion/definition.js";
import { type Definitions, mutators, pathOf, validators } from "./definitions.js";

export type ClientConfig = ValidatingWebhook["clientConfig"];

export interface Placement {
  clientConfigFor(path: string): ClientConfig;
  /** What a namespace must be for its objects of this kind to be sent, beyond the webhook's own selector. */
  namespacesFor(kind: Kind): readonly LabelSelectorRequirement[];
  /** A CEL expression that a request for this kind must meet too. */
  readonly conditionFor?: ((kind: Kind) => string | undefined) | undefined;
  /** Whether the kind is known to have no scale subresource. */
  readonly lacksScale?: ((kind: Kind) => boolean) | undefined;
}

const NAMESPACE_NAME = "kubernetes.io/metadata.name";

export interface WatchedNamespaces {
  /** An empty list means all. */
  readonly namespaces?: readonly string[] | undefined;
  readonly namespaceSelector?: Selector | undefined;
}

/** What is watched limits only a namespaced kind. */
export function namespaceRequirements(
  kind: Kind,
  scope: WatchedNamespaces,
  spared: readonly string[] = [],
): LabelSelectorRequirement[] {
  const { namespaces: watched = [], namespaceSelector }: WatchedNamespaces = kind.scope === "Namespaced" ? scope : {};
  return [
    ...requirementsOf(namespaceSelector),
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

/** They change a Pod's spec, and carry the whole Pod. */
const POD_SUBRESOURCES = ["ephemeralcontainers", "resize"];

function selectorOf(requirements: readonly LabelSelectorRequirement[]): LabelSelector | undefined {
  return requirements.length > 0 ? { matchExpressions: requirements } : undefined;
}

function entryOf(
  definition: AdmissionDefinition,
  action: "mutate" | "validate",
  operations: readonly string[],
  placement: Placement,
): ValidatingWebhook {
  const { name, kind } = definition;
  const subresources = new Set([
    ...definition.subresources,
    ...(resourceName(kind) === "pods" ? POD_SUBRESOURCES : []),
  ]);
  const condition = placement.conditionFor?.(kind);
  // One version only: the server converts writes of the others to it.
  const target = { apiGroups: [groupOf(kind)], apiVersions: [kind.apiVersion.split("/").at(-1) ?? ""] };
  const inner = operations.includes("UPDATE") ? [...subresources].map((it) => `${kind.plural}/${it}`) : [];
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
      ...(condition ? [{ name: "in-scope", expression: condition }] : []),
    ],
    objectSelector: selectorOf(definition.objectRequirements),
    namespaceSelector: selectorOf([...definition.namespaceRequirements, ...placement.namespacesFor(kind)]),
    failurePolicy: definition.failurePolicy,
    sideEffects: "None",
    timeoutSeconds: definition.timeoutMs / 1000,
  };
}

/** A Scale has no labels, so it needs an entry with no `objectSelector`. Any version may be the one that has it. */
function scaleEntries(
  definitions: readonly AdmissionDefinition[],
  action: "mutate" | "validate",
  placement: Placement,
): ValidatingWebhook[] {
  return definitions
    .filter((it) => it[action] && mayMeetScale(it) && !placement.lacksScale?.(it.kind))
    .map((it) => ({
      ...entryOf(it, action, ["UPDATE"], placement),
      name: `${it.name}.scale.${action}.kubewright.dev`,
      rules: [
        {
          apiGroups: [groupOf(it.kind)],
          apiVersions: ["*"],
          resources: [`${it.kind.plural}/scale`],
          operations: ["UPDATE"],
        },
      ],
      objectSelector: undefined,
    }));
}

export function mutatingEntries(definitions: Definitions, placement: Placement): MutatingWebhook[] {
  const all = mutators(definitions);
  return [
    ...all.map((it) => entryOf(it, "mutate", it.operations, placement)),
    ...scaleEntries(all, "mutate", placement),
  ].map((entry) => ({ ...entry, reinvocationPolicy: "IfNeeded" }));
}

/** Sends each write of a converted kind as the client wrote it, in whatever namespace, as its conversion holds there too. */
function versionsEntries(definition: ConversionDefinition, placement: Placement): ValidatingWebhook[] {
  const { name, kind, hub, spokes } = definition;
  const rule = { apiGroups: [groupOf(kind)], apiVersions: [hub, ...spokes].map((version) => version.name) };
  const writes = { ...rule, resources: [kind.plural, `${kind.plural}/status`], operations: ["CREATE", "UPDATE"] };
  const scales = { ...rule, resources: [`${kind.plural}/scale`], operations: ["UPDATE"] };
  const entry = {
    admissionReviewVersions: ["v1"],
    clientConfig: placement.clientConfigFor(pathOf("validate", definition)),
    matchPolicy: "Exact",
    sideEffects: "None",
    timeoutSeconds: 5,
  };
  const counts = JSON.stringify([hub, ...spokes].map((version) => countKey(version.name)));
  const has = (object: string): string => `${object}.metadata.?annotations[?key].hasValue()`;
  const expression = `oldObject != null && ${counts}.exists(key, ${has("oldObject")} && !${has("object")})`;
  // Writes at the storage version go on while the pods are down, since what they conflict with is set aside later.
  // One that removes the annotations would leave nothing to set aside, so it must wait.
  return [
    {
      ...entry,
      name: `${name}.versions.kubewright.dev`,
      rules: placement.lacksScale?.(kind) ? [writes] : [writes, scales],
      failurePolicy: "Ignore",
    },
    {
      ...entry,
      name: `${name}.annotations.kubewright.dev`,
      rules: [writes],
      failurePolicy: "Fail",
      matchConditions: [{ name: "removes-saved-values", expression }],
    },
  ];
}

export function validatingEntries(definitions: Definitions, placement: Placement): ValidatingWebhook[] {
  const all = validators(definitions);
  const operationsOf = ({ validate, validateDelete, operations }: AdmissionDefinition): string[] => [
    ...(validate ? operations : []),
    ...(validateDelete ? ["DELETE"] : []),
  ];
  return [
    ...all.map((it) => entryOf(it, "validate", operationsOf(it), placement)),
    ...scaleEntries(all, "validate", placement),
    ...definitions.conversions.flatMap((it) => versionsEntries(it, placement)),
  ];
}

/** A CRD's `spec.conversion`. */
export function conversionEntry(
  definition: ConversionDefinition,
  placement: Pick<Placement, "clientConfigFor">,
): object {
  const clientConfig = placement.clientConfigFor(pathOf("convert", definition));
  return { strategy: "Webhook", webhook: { conversionReviewVersions: ["v1"], clientConfig } };
}

/** What must trust the webhooks' certificate, beside both configurations. */
export interface CaBundleHolders {
  /** The names of the CRDs that are converted. */
  readonly crds: readonly string[];
}

export function caBundleHoldersOf(definitions: Definitions): CaBundleHolders {
  return { crds: definitions.conversions.map(({ name }) => name) };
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
