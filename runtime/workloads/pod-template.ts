// Finds the pod template in a workload of any kind, and annotates drafts.
import { TerminalError } from "../core/errors.js";
import { formatPath, isObject, valueAt } from "../core/json.js";
import type { Draft, Kind } from "../resource/kind.js";
import type { PodTemplateSpec } from "../resource/kinds.generated.js";
import { knownStrategy, type WorkloadStrategy } from "./strategies/strategy.js";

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
  target.metadata ??= {};
  target.metadata.annotations ??= {};
  target.metadata.annotations[key] = value;
}
