// An admission webhook as the runtime knows it.
import type { Kind } from "../../resource/kind.js";
import type { LabelSelectorRequirement } from "../../resource/selector.js";

export type Handler = (object: unknown, ctx: unknown) => unknown;

export interface AdmissionDefinition {
  readonly type: "admission";
  readonly name: string;
  readonly kind: Kind;
  readonly reads: readonly Kind[];
  readonly failurePolicy: "Fail" | "Ignore";
  readonly timeoutMs: number;
  readonly objectRequirements: readonly LabelSelectorRequirement[];
  readonly namespaceRequirements: readonly LabelSelectorRequirement[];
  readonly operations: readonly ("CREATE" | "UPDATE")[];
  readonly subresources: readonly string[];
  readonly mutate: Handler | undefined;
  readonly validate: Handler | undefined;
  readonly validateDelete: Handler | undefined;
}

export function handlesUpdates({ mutate, validate, operations }: AdmissionDefinition): boolean {
  return (mutate ?? validate) !== undefined && operations.includes("UPDATE");
}
