// Which strategy each known kind takes.
import { TerminalError } from "../../core/errors.js";
import { own } from "../../core/json.js";
import { type Kind, resourceName } from "../../resource/kind.js";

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
