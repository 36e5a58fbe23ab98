import { TerminalError } from "../../core/errors.js";
import { formatPath, isObject, own, valueAt } from "../../core/json.js";
import { type Draft, type Kind, resourceName } from "../../resource/kind.js";
import type { PodTemplateSpec } from "../../resource/kinds.generated.js";

/** How a kind of workload takes a change. */
export interface WorkloadStrategy {
  /**
   * `patch` changes the object in place. `recreate` deletes and creates it, for immutable templates. `create-new`
   * starts a Job from the changed `spec.jobTemplate`, which is itself left as it was.
   */
  readonly update: "patch" | "recreate" | "create-new";
  /** Default: `["spec", "template"]`. */
  readonly podTemplatePath?: readonly string[] | undefined;
}

const STRATEGIES: Readonly<Record<string, WorkloadStrategy>> = {
  "deployments.apps": { update: "patch" },
  "statefulsets.apps": { update: "patch" },
  "daemonsets.apps": { update: "patch" },
  "rollouts.argoproj.io": { update: "patch" },
  "jobs.batch": { update: "recreate" },
  "cronjobs.batch": { update: "create-new", podTemplatePath: ["spec", "jobTemplate", "spec", "template"] },
};

export function knownStrategy(kind: Kind): WorkloadStrategy | undefined {
  return own(STRATEGIES, resourceName(kind));
}

export function strategyFor(kind: Kind, given?: WorkloadStrategy): WorkloadStrategy {
  const strategy = given ?? knownStrategy(kind);
  if (strategy) return strategy;
  throw new TerminalError(
    `${kind.kind} is not a known workload. Give its strategy, such as workload: { update: "patch" }.`,
  );
}

/** The pod template of a workload of any kind, if it has one. */
export function findPodTemplate(
  kind: Kind,
  object: object,
  given?: WorkloadStrategy,
): Draft<PodTemplateSpec> | undefined {
  const template = valueAt(object, templatePath(kind, given));
  return isObject(template) ? template : undefined;
}

export function podTemplateOf(kind: Kind, object: object, given?: WorkloadStrategy): Draft<PodTemplateSpec> {
  const template = findPodTemplate(kind, object, given);
  if (template) return template;
  throw new TerminalError(`This ${kind.kind} has no pod template at ${formatPath(templatePath(kind, given))}.`);
}

function templatePath(kind: Kind, given: WorkloadStrategy | undefined): readonly string[] {
  return (given ?? knownStrategy(kind))?.podTemplatePath ?? ["spec", "template"];
}

/** Sets an annotation on a draft or its pod template. */
export function annotate(
  target: { metadata?: { annotations?: Record<string, string> | undefined } | undefined },
  key: string,
  value: string,
): void {
  ((target.metadata ??= {}).annotations ??= {})[key] = value;
}
