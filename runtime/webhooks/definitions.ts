import type { Webhook } from "../operator/webhooks.js";
import type { AdmissionDefinition } from "./admission/definition.js";
import type { ConversionDefinition } from "./conversion/definition.js";

export interface Definitions {
  readonly admissions: readonly AdmissionDefinition[];
  readonly conversions: readonly ConversionDefinition[];
}

type Definition = AdmissionDefinition | ConversionDefinition;

export function isWebhook(value: unknown): value is Webhook & { readonly definition: Definition } {
  const type = (value as { definition?: { type?: unknown } } | null | undefined)?.definition?.type;
  return type === "admission" || type === "conversion";
}

/** Sorts webhooks by what they do. It throws if two would answer at one path. */
export function definitionsOf(webhooks: readonly Webhook[]): Definitions {
  if (!webhooks.every(isWebhook)) throw new TypeError("A webhook must come from defineAdmission or defineConversion.");
  const all = webhooks.map(({ definition }) => definition);
  const repeated = all.find(({ name }, index) => all.findIndex((it) => it.name === name) !== index);
  if (repeated?.type === "conversion") {
    throw new TypeError(`${repeated.name} has two conversions. Keep one, with all spokes.`);
  }
  if (repeated) {
    throw new TypeError(`Two webhooks are called "${repeated.name}". Give one of them another name option.`);
  }
  return {
    admissions: all.filter((it) => it.type === "admission"),
    conversions: all.filter((it) => it.type === "conversion"),
  };
}

export function mutators({ admissions }: Definitions): AdmissionDefinition[] {
  return admissions.filter((it) => it.mutate);
}

export function validators({ admissions }: Definitions): AdmissionDefinition[] {
  return admissions.filter((it) => it.validate ?? it.validateDelete);
}

export function pathOf(action: "mutate" | "validate" | "convert", { name }: Definition): string {
  return `/${action}/${name}`;
}

/** The route for the paths of an action that have none of their own. */
export function fallbackPathOf(action: string): string {
  return `/${action}/*`;
}

/** Of the Service, the Secret, the account, the Deployment and both configurations. */
export function serviceNameOf(project: string): string {
  return `${project}-webhooks`;
}
