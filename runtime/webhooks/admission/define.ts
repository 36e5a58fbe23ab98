import type { MaybePromise } from "../../core/async.js";
import { isKind } from "../../controller/define/declared-kinds.js";
import type { Webhook } from "../../operator/webhooks.js";
import type { Kind, Stored } from "../../resource/kind.js";
import { requirementsOf, type Selector, selectorIn } from "../../resource/selector.js";
import { isDnsLabel } from "../../schema/names.js";
import { serve } from "../lazy-serve.js";
import type { AdmittedObject, MutableObject, MutateContext, ValidateContext } from "./context-types.js";
import type { AdmissionDefinition, Handler } from "./definition.js";

/** Options of `defineAdmission`. */
export interface AdmissionOptions<K extends Kind, Reads extends Kind> {
  /** Tells apart several webhooks of one kind. Default: the kind, in lower case. */
  readonly name?: string | undefined;
  /** Gives the RBAC and the type of `ctx`. */
  readonly reads?: readonly Reads[] | undefined;
  /** What the server does if the webhook is down or throws. Default: `Fail`. */
  readonly failurePolicy?: "Fail" | "Ignore" | undefined;
  /** Whole seconds, from 1,000 to 30,000. Default: 10,000. */
  readonly timeoutMs?: number | undefined;
  /** Only objects that match it, before or after the write, are sent. */
  readonly labelSelector?: Selector;
  /** Only objects in namespaces whose labels match it are sent. */
  readonly namespaceSelector?: Selector;
  /** The writes that `mutate` and `validate` are called for. Default: both. */
  readonly operations?: readonly ("CREATE" | "UPDATE")[] | undefined;
  /** Also admits updates through these, such as `status`. Those that change a spec, such as `scale`, need no mention. */
  readonly subresources?: readonly string[] | undefined;
  /** Edits an object that is being created or updated. It can run twice, and must then change nothing more. */
  readonly mutate?: ((object: MutableObject<K>, ctx: MutateContext<K, Reads>) => MaybePromise<void>) | undefined;
  /** Judges a create or an update. It may run a second time, on the stored object. */
  readonly validate?: ((object: AdmittedObject<K>, ctx: ValidateContext<K, Reads>) => MaybePromise<void>) | undefined;
  /** Judges a delete. */
  readonly validateDelete?: ((object: Stored<K>, ctx: ValidateContext<K, Reads>) => MaybePromise<void>) | undefined;
}

/** An admission webhook. Make it the default export of a file in `src/webhooks`. */
export interface Admission<K extends Kind = Kind> extends Webhook {
  readonly kind: K;
  /** @internal */
  readonly definition: AdmissionDefinition;
}

const HANDLERS = ["mutate", "validate", "validateDelete"] as const;
const OPERATIONS = ["CREATE", "UPDATE"] as const;
const OPTIONS = [
  "name",
  "reads",
  "failurePolicy",
  "timeoutMs",
  "labelSelector",
  "namespaceSelector",
  "operations",
  "subresources",
  ...HANDLERS,
];
/** Their requests carry an object of another kind. */
const FOREIGN_SUBRESOURCES = ["eviction", "binding", "exec", "attach", "portforward", "proxy", "log", "token"];

function mistakeIn(definition: AdmissionDefinition, given: object): string | undefined {
  const { name, reads, failurePolicy, timeoutMs, operations, subresources } = definition;
  const stray = Object.keys(given).find((key) => !OPTIONS.includes(key));
  if (stray) return `"${stray}" is not an option. The options: ${OPTIONS.join(", ")}`;
  if (!isDnsLabel(name)) return "its name must be up to 63 lower-case letters, digits and hyphens";
  if (HANDLERS.every((key) => typeof definition[key] !== "function")) return `it needs one of ${HANDLERS.join(", ")}`;
  if (!reads.every(isKind)) return "reads takes classes, such as ConfigMap from kubewright/kinds";
  if (!["Fail", "Ignore"].includes(failurePolicy)) return 'failurePolicy must be "Fail" or "Ignore"';
  if (timeoutMs % 1000 !== 0 || timeoutMs < 1000 || timeoutMs > 30_000) {
    return "timeoutMs must be whole seconds, from 1000 to 30000";
  }
  if (operations.length === 0 || !operations.every((it) => OPERATIONS.includes(it))) {
    return 'operations must list "CREATE", "UPDATE" or both. For deletes, give validateDelete';
  }
  if (subresources.includes("scale")) return 'the subresource "scale" is judged as an update already, so leave it out';
  const foreign = subresources.find((it) => FOREIGN_SUBRESOURCES.includes(it) || !isDnsLabel(it));
  return foreign && `the subresource "${foreign}" does not carry a ${definition.kind.kind}`;
}

/** Defines how writes of a kind are changed and judged before the server stores them. */
export function defineAdmission<K extends Kind, const Reads extends Kind = never>(
  kind: K,
  options: AdmissionOptions<K, Reads>,
): Admission<K> {
  if (!isKind(kind)) throw new TypeError("defineAdmission takes a class first, such as Pod from kubewright/kinds.");
  const {
    name = kind.kind.toLowerCase(),
    reads = [],
    failurePolicy = "Fail",
    timeoutMs = 10_000,
    operations = OPERATIONS,
    subresources = [],
  } = options;
  const definition: AdmissionDefinition = {
    type: "admission",
    name,
    kind,
    reads,
    failurePolicy,
    timeoutMs,
    operations,
    subresources,
    objectRequirements: requirementsOf(selectorIn(options)),
    namespaceRequirements: requirementsOf(selectorIn(options, "namespaceSelector")),
    mutate: options.mutate as Handler | undefined,
    validate: options.validate as Handler | undefined,
    validateDelete: options.validateDelete as Handler | undefined,
  };
  const mistake = mistakeIn(definition, options);
  if (mistake) throw new TypeError(`The admission webhook "${name}" is not valid: ${mistake}.`);
  return { name, kind, definition, serve };
}
