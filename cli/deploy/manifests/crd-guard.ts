// The API server erases a field from an object once its CRD no longer declares it.
// Promise: only a later release can take a field or a served version away, whichever tool applies the CRD.
// Kubernetes 1.29 has no admission policies, so the rules are match conditions of webhooks that are never called.
import { isObject, type JsonObject, valueAt } from "../../../runtime/core/json.js";
import { type ValidatingWebhook, ValidatingWebhookConfiguration } from "../../../runtime/resource/kinds.generated.js";
import { neverPruned, RELEASE } from "./crds.js";

/** Deeper than this, any change of a schema counts as a loss. */
const MAX_DEPTH = 24;
/** For a CRD that has stayed when the rest of its release went back. */
const SPARE_DEPTH = 2;

const PRESERVES = "x-kubernetes-preserve-unknown-fields";
/** Stands for the schema of a value that was kept as an unknown field. */
const UNKNOWN = `dyn({'${PRESERVES}': true, 'unknown': true})`;

const preserves = (schema: string): string => `'${PRESERVES}' in ${schema}`;
const embeds = (schema: string): string => `'x-kubernetes-embedded-resource' in ${schema}`;
const fieldsOf = (schema: string): string => `${schema}.?properties.orValue({})`;

/** The pairs of schemas one level down. The second of a pair is null if `next` has none. */
function childPairs(old: string, next: string): string {
  const values = "['items', 'additionalProperties']";
  // In the place of a schema, a boolean keeps the keys and nothing below them.
  const asSchema = "map(s, type(s) == bool ? dyn({}) : s)";
  return [
    `${fieldsOf(old)}.map(k, [${old}.properties[k], ${next}.?properties[?k].orValue(dyn(null))])`,
    `${fieldsOf(next)}.map(k, ${preserves(old)} && !(k in ${fieldsOf(old)}), [${UNKNOWN}, ${next}.properties[k]])`,
    `${values}.map(k, k in ${old} || k in ${next} && ${preserves(old)}, ` +
      `[${old}[?k].orValue(${UNKNOWN}), ${next}[?k].orValue(dyn(null))].${asSchema})`,
  ].join(" + ");
}

/** How many levels of fields a schema holds, itself included. Unknown fields may lie at any. */
function levelsOf(schema: unknown): number {
  if (!isObject(schema)) return schema === undefined ? 0 : 1;
  if (schema[PRESERVES]) return Infinity;
  const below = [
    ...Object.values(isObject(schema.properties) ? schema.properties : {}),
    schema.items,
    schema.additionalProperties,
  ];
  return 1 + below.reduce<number>((most, it) => Math.max(most, levelsOf(it)), 0);
}

/** The server's time to compile the rule grows with the square of its depth, so it goes no deeper than the CRDs do. */
function depthFor(crds: readonly JsonObject[]): number {
  const versions = crds.flatMap((crd) => valueAt(crd, ["spec", "versions"]) as unknown[]);
  const levels = versions.map((version) => levelsOf(valueAt(version, ["schema", "openAPIV3Schema"])));
  return Math.min(MAX_DEPTH, Math.max(...levels) + SPARE_DEPTH);
}

/** Whether the second schema of `pair` holds all that the first does. CEL has no recursion, so each level is written out. */
function keepsFields(pair: string, depth: number): string {
  const [old, next, child] = [`${pair}[0]`, `${pair}[1]`, `p${depth}`];
  if (depth === 0) return `${old} == ${next}`;
  const prunes = `${next}.?type.orValue('') == 'object' && !('additionalProperties' in ${next})`;
  const losesUnknown = `'unknown' in ${old} ? ${prunes} : ${preserves(old)} || ${embeds(old)} && !(${embeds(next)})`;
  const keepsChild = `${child}[1] == null ? ${preserves(next)} : ${keepsFields(child, depth - 1)}`;
  // The server limits the cost of a condition, and most schemas have nothing below them.
  const isScalar = `!(${preserves(old)}) && ${old}.?type.orValue('') in ['string', 'integer', 'number', 'boolean']`;
  return `${isScalar} || ${old} == ${next} || (${preserves(next)} || !(${losesUnknown})) && (${childPairs(old, next)}).all(${child}, ${keepsChild})`;
}

const releaseOf = (crd: string): string => `${crd}.metadata.?annotations[?'${RELEASE}'].orValue('0.0.0').split('.')`;

const IS_LATER_RELEASE =
  `[[${releaseOf("oldObject")}, ${releaseOf("object")}]].all(r, ` +
  "[0, 1, 2].exists(i, int(r[1][i]) > int(r[0][i]) && [0, 1, 2].all(j, j >= i || r[1][j] == r[0][j])))";

const keepsVersions = (depth: number): string =>
  "oldObject.spec.versions.all(old, !old.served && !(old.name in oldObject.status.storedVersions) || " +
  "object.spec.versions.exists(next, next.name == old.name && " +
  `[[old.schema.openAPIV3Schema, next.schema.openAPIV3Schema]].all(p, ${keepsFields("p", depth)})))`;

/** An entry that refuses each request for which `condition` holds. The server's answer quotes `message`. */
export function refusingEntry(name: string, condition: string, message: string): ValidatingWebhook {
  return {
    name: `${name}.kubewright.dev`,
    admissionReviewVersions: ["v1"],
    clientConfig: { service: { name: "kubernetes", namespace: "default" } },
    // A condition that fails refuses the request, unless another is false.
    matchConditions: [
      { name: "is-refused", expression: condition },
      { name: "reason", expression: `size("${message}") / 0 == 0` },
    ],
    failurePolicy: "Fail",
    sideEffects: "None",
  };
}

export function crdGuardName(project: string): string {
  return `${project}-crds`;
}

/** `crds` are by name. */
export function crdGuard(project: string, crds: ReadonlyMap<string, JsonObject>): ValidatingWebhookConfiguration {
  const isGuarded = `request.name in ${JSON.stringify([...crds.keys()])} && oldObject.metadata.?annotations[?'${RELEASE}'].hasValue()`;
  const entry = refusingEntry(
    "keep-fields",
    `${isGuarded} && !${IS_LATER_RELEASE} && !${keepsVersions(depthFor([...crds.values()]))}`,
    "This CRD lacks a field or a served version that the installed one has, so stored data would be erased. " +
      "kubewright diff --from-cluster names it. To go back, keep the installed CRD. " +
      "To remove it for good, raise the version in package.json.",
  );
  const rule = { apiGroups: ["apiextensions.k8s.io"], apiVersions: ["v1"], resources: ["customresourcedefinitions"] };
  return new ValidatingWebhookConfiguration({
    metadata: {
      name: crdGuardName(project),
      labels: { "app.kubernetes.io/name": "crds", "app.kubernetes.io/part-of": project },
      annotations: neverPruned({}),
    },
    webhooks: [{ ...entry, rules: [{ ...rule, operations: ["UPDATE"] }] }],
  });
}
