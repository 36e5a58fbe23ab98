// The mark that `restartOn` leaves on a pod template. Pure.
// Promise: the mark changes when the data does, and not because an earlier release hashed the data otherwise.
import { cloneJson } from "../../core/json.js";
import type { Kind } from "../../resource/kind.js";
import type { StoredObject } from "../../resource/metadata.js";
import { annotate, findPodTemplate, podTemplateOf } from "../../workloads/pod-template.js";
import { type ConfigSource, configHash, reloaderHash, sourceId } from "../../workloads/reload/config-hash.js";

const RESTART_ON = "kubewright.dev/restart-on";
/** On a child whose template still has the mark of an earlier release: the mark that it stands for. */
const STANDS_FOR = "kubewright.dev/restart-on-stands-for";

export interface RestartMarks {
  readonly kind: Kind;
  readonly mark: string;
  /** What releases up to 0.2 wrote for the same data. It has no key, so it must not be stored or logged. */
  readonly unkeyed: string;
}

interface Marked {
  readonly body: object;
  readonly restartMarks?: RestartMarks | undefined;
}

/** Marks the pod template of `body`, if there is any source. */
export function markForRestart(
  kind: Kind,
  body: object,
  given: readonly (ConfigSource | undefined)[] = [],
): RestartMarks | undefined {
  const sources = given.flatMap((source) => source || []);
  if (sources.length === 0) return undefined;
  const markBy = (hash: (source: ConfigSource) => string): string =>
    sources
      .map((source) => `${sourceId(source)}=${hash(source)}`)
      .sort()
      .join(",");
  const mark = markBy(configHash);
  annotate(podTemplateOf(kind, body), RESTART_ON, mark);
  return { kind, mark, unkeyed: markBy(reloaderHash) };
}

/**
 * The desired child with the earlier release's mark that `existing` has, for as long as the data stays the same. Unkeyed marks can
 * collide, so that is judged by one only the first time. Its applied hash stays as it is.
 */
export function keepRestartMarks<DesiredChild extends Marked>(
  desired: DesiredChild,
  existing: StoredObject | undefined,
): DesiredChild {
  if (!desired.restartMarks || !existing) return desired;
  const { kind, mark, unkeyed } = desired.restartMarks;
  if (findPodTemplate(kind, existing)?.metadata?.annotations?.[RESTART_ON] !== unkeyed) return desired;
  if ((existing.metadata.annotations?.[STANDS_FOR] ?? mark) !== mark) return desired;
  const body = cloneJson(desired.body);
  annotate(podTemplateOf(kind, body), RESTART_ON, unkeyed);
  annotate(body, STANDS_FOR, mark);
  return { ...desired, body };
}
