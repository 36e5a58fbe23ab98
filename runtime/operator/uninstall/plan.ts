// What an uninstall must know of an operator. A chart stores it, and gives it to the image of the same release.
import type { Kind } from "../../resource/kind.js";

/** With this variable, an image runs its chart's `pre-delete` hook and nothing else. It holds the plan as JSON. */
export const PLAN_VARIABLE = "KUBEWRIGHT_UNINSTALL";

export type KindName = Pick<Kind, "apiVersion" | "kind" | "plural" | "scope">;

export interface PlannedController {
  readonly name: string;
  readonly kind: KindName;
  /** Those that only this controller removes, retired ones included. */
  readonly finalizers: readonly string[];
  readonly keepsRecords: boolean;
}

export interface UninstallPlan {
  /** Where the operator runs. */
  readonly namespace: string;
  /** Empty for all namespaces. */
  readonly watched: readonly string[];
  readonly controllers: readonly PlannedController[];
  /** The kinds that cannot be read or written in every version without our webhooks. */
  readonly converted: readonly KindName[];
  /** The names of the controllers' Deployments. */
  readonly deployments: readonly string[];
}
