import { formatPath } from "../../runtime/core/json.js";

/** Objects that are in the cluster already, clients that send objects, and clients that get them. */
export type Party = "stored objects" | "writers" | "readers";

export const EVERYONE = ["stored objects", "writers", "readers"] as const;

/** What one check has to say. An error is a breaking change. */
export interface Verdict {
  readonly severity: "error" | "warning";
  readonly message: string;
  readonly harms: readonly Party[];
  readonly fix: string;
}

export interface FieldVerdict extends Verdict {
  /** As `spec.ports[*].name`. Empty for the root of the schema. */
  readonly field: string;
}

export interface Finding extends Verdict {
  readonly crd: string;
  /** Null for a change to the whole CRD. */
  readonly version: string | null;
  /** Null for a change outside the schema, or at its root. */
  readonly field: string | null;
}

export function breaking(message: string, harms: readonly Party[], fix: string): Verdict {
  return { severity: "error", message, harms, fix };
}

export function notable(message: string, harms: readonly Party[], fix: string): Verdict {
  return { severity: "warning", message, harms, fix };
}

export function isBreaking({ severity }: Verdict): boolean {
  return severity === "error";
}

export function fieldPath(parent: string, key: string): string {
  const step = formatPath([key]);
  return parent === "" || step.startsWith("[") ? parent + step : `${parent}.${step}`;
}

/** Stands for every item of a list, or every value of a map. */
export function eachPath(parent: string): string {
  return `${parent}[*]`;
}

/** Three lines, without the severity: what changed where, whom it harms, and what to do. */
export function describeFinding({ severity, crd, version, field, message, harms, fix }: Finding): string {
  const place = [crd, version, field].filter((part) => part !== null).join(" ");
  const whom = harms.join(", ").replace(/, (?!.*,)/, " and ");
  return `${place}: ${message}\n  ${severity === "error" ? "Harms" : "May affect"} ${whom}.\n  ${fix}`;
}
