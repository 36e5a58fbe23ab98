import { inspect } from "node:util";
import { TerminalError } from "../core/errors.js";
import { compareText, type JsonObject, own } from "../core/json.js";
import type { StringMap } from "./metadata.js";

/** Selects objects by their labels. Every part must hold, and an empty selector matches everything. */
export interface LabelSelector {
  readonly matchLabels?: StringMap | undefined;
  readonly matchExpressions?: readonly LabelSelectorRequirement[] | undefined;
}

/** One test of a label. */
export interface LabelSelectorRequirement {
  readonly key: string;
  /** `In`, `NotIn`, `Exists` or `DoesNotExist`. */
  readonly operator: string;
  readonly values?: readonly string[] | undefined;
}

/** Text in kubectl's syntax (`tier=web,env in (a,b)`), the API's structure, or a map of labels that must all match. */
export type Selector = string | LabelSelector | StringMap;

const KEY = /^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]*[A-Za-z0-9])?$/;
const VALUE = /^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$/;
const OPERATORS = ["In", "NotIn", "Exists", "DoesNotExist"];
const PARTS = ["matchLabels", "matchExpressions"];
const REQUIREMENT_FIELDS = ["key", "operator", "values"];
const SHAPES = 'text such as "app=web", labels such as { app: "web" }, or { matchLabels, matchExpressions }';

const show = (value: unknown): string =>
  typeof value === "string"
    ? JSON.stringify(value)
    : inspect(value, { depth: 4, breakLength: Infinity, compact: true });

function badSelector(selector: unknown, problem: string): TerminalError {
  return new TerminalError(`Bad label selector ${show(selector)}: ${problem}.`);
}

/** A Map or a promise has no keys of its own, and would read as the empty selector. */
function isRecord(value: unknown): value is JsonObject {
  return Object.prototype.toString.call(value) === "[object Object]";
}

function parseRequirement(text: string): LabelSelectorRequirement {
  const set = /^(\S+)\s+(in|notin)\s*\((.*)\)$/.exec(text);
  if (set) {
    const [, key = "", word, values = ""] = set;
    return { key, operator: word === "in" ? "In" : "NotIn", values: values.split(",").map((value) => value.trim()) };
  }
  const equality = /^([^\s!=]+)\s*(!=|==|=)\s*(.*)$/.exec(text);
  if (equality) {
    const [, key = "", sign, value = ""] = equality;
    return { key, operator: sign === "!=" ? "NotIn" : "In", values: [value] };
  }
  return text.startsWith("!")
    ? { key: text.slice(1).trim(), operator: "DoesNotExist" }
    : { key: text, operator: "Exists" };
}

function equalTo([key, value]: [string, unknown]): JsonObject {
  return { key, operator: "In", values: [value] };
}

function fromStructure(selector: JsonObject): unknown[] {
  const stray = Object.keys(selector).find((key) => !PARTS.includes(key));
  if (stray !== undefined) {
    throw badSelector(selector, `${show(stray)} cannot stand beside ${PARTS.join(" or ")}. Put labels in matchLabels`);
  }
  const labels = selector.matchLabels ?? {};
  const expressions = selector.matchExpressions ?? [];
  if (!isRecord(labels)) throw badSelector(selector, "matchLabels must be an object of labels");
  if (!Array.isArray(expressions)) throw badSelector(selector, "matchExpressions must be an array");
  const requirements = [...Object.entries(labels).map(equalTo), ...(expressions as unknown[])];
  const unset = PARTS.find((part) => part in selector && !selector[part]);
  if (requirements.length === 0 && unset) {
    throw badSelector(selector, `it holds only ${show(selector[unset])}. To select everything, give no selector`);
  }
  return requirements;
}

function uncheckedRequirementsOf(selector: unknown): unknown[] {
  if (typeof selector === "string") {
    return selector.trim() ? selector.split(/,(?![^()]*\))/).map((part) => parseRequirement(part.trim())) : [];
  }
  if (!isRecord(selector)) throw badSelector(selector, `it must be ${SHAPES}`);
  // A label may be called matchLabels, but then its value is text.
  if (PARTS.some((part) => part in selector && typeof selector[part] !== "string")) return fromStructure(selector);
  const labels = Object.entries(selector);
  const odd = labels.find(([, value]) => typeof value !== "string");
  if (odd) throw badSelector(selector, `the value of ${show(odd[0])} is not text. A selector is ${SHAPES}`);
  // Sorted, so that equal maps share a cache and a Lease.
  return labels.sort(([a], [b]) => compareText(a, b)).map(equalTo);
}

function problemWith(requirement: unknown): string | undefined {
  if (!isRecord(requirement) || Object.keys(requirement).some((field) => !REQUIREMENT_FIELDS.includes(field))) {
    return "each of matchExpressions must be { key, operator, values }";
  }
  const { key, operator, values = [] } = requirement;
  if (typeof key !== "string" || !KEY.test(key)) return `${show(key)} is not a label key`;
  if (!Array.isArray(values)) return `the values of ${show(key)} must be an array`;
  for (const value of values) {
    if (typeof value !== "string") return `the value ${show(value)} of ${show(key)} is not text`;
    if (!VALUE.test(value)) return `${show(value)} is not a label value`;
  }
  if (typeof operator !== "string" || !OPERATORS.includes(operator)) {
    return `the operator must be one of ${OPERATORS.join(", ")}`;
  }
  if (operator.endsWith("In")) return values.length === 0 ? `${operator} needs at least one value` : undefined;
  return values.length > 0 ? `${operator} takes no values` : undefined;
}

/** Validates every part, so that no mistake reads as "everything", and no label's text as selector syntax. */
export function requirementsOf(selector: Selector = ""): readonly LabelSelectorRequirement[] {
  const requirements = uncheckedRequirementsOf(selector);
  for (const requirement of requirements) {
    const problem = problemWith(requirement);
    if (problem) throw badSelector(selector, problem);
  }
  return requirements as LabelSelectorRequirement[];
}

/** The selector among a user's options. One that is there but undefined is likely an unset field, and never means all. */
export function selectorIn<Key extends string = "labelSelector">(
  options: { readonly [Name in NoInfer<Key>]?: Selector },
  key: Key = "labelSelector" as Key,
): Selector {
  if (!(key in options)) return "";
  const selector = options[key];
  if (selector !== undefined) return selector;
  throw new TerminalError(`${key} is undefined. Check that it is set first. To select everything, leave ${key} out.`);
}

/** Text stays as its author wrote it. Any other form becomes text. */
export function selectorText(selector: Selector = ""): string {
  return typeof selector === "string" ? selector : formatSelector(selector);
}

/** The selector as the `labelSelector` parameter. */
export function formatSelector(selector: Selector = ""): string {
  return requirementsOf(selector)
    .map(({ key, operator, values = [] }) => {
      if (!operator.endsWith("In")) return operator === "Exists" ? key : `!${key}`;
      if (values.length === 1) return `${key}${operator === "In" ? "=" : "!="}${values.join()}`;
      return `${key} ${operator.toLowerCase()} (${values.join(",")})`;
    })
    .join(",");
}

export function selectorMatcher(selector: Selector = ""): (labels: StringMap | undefined) => boolean {
  return requirementsMatcher(requirementsOf(selector));
}

export function requirementsMatcher(
  requirements: readonly LabelSelectorRequirement[],
): (labels: StringMap | undefined) => boolean {
  return (labels) =>
    requirements.every(({ key, operator, values = [] }) => {
      const value = own(labels, key);
      const holds = value !== undefined && (!operator.endsWith("In") || values.includes(value));
      return operator === "In" || operator === "Exists" ? holds : !holds;
    });
}
