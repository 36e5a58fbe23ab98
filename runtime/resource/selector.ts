import { TerminalError } from "../core/errors.js";
import { own } from "../core/json.js";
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

/** A label selector in kubectl's syntax (`tier=web,env in (a,b)`) or as the API's structure. */
export type Selector = string | LabelSelector;

const KEY = /^([a-z0-9]([-a-z0-9.]*[a-z0-9])?\/)?[A-Za-z0-9]([-\w.]*[A-Za-z0-9])?$/;
const VALUE = /^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$/;
const OPERATORS = ["In", "NotIn", "Exists", "DoesNotExist"];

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

/** Validates every part, so that a label's text can never read as selector syntax. */
export function requirementsOf(selector: Selector): readonly LabelSelectorRequirement[] {
  const requirements =
    typeof selector === "string"
      ? (selector.trim() ? selector.split(/,(?![^()]*\))/) : []).map((part) => parseRequirement(part.trim()))
      : [
          ...Object.entries(selector.matchLabels ?? {}).map(([key, value]) => ({
            key,
            operator: "In",
            values: [value],
          })),
          ...(selector.matchExpressions ?? []),
        ];
  for (const { key, operator, values = [] } of requirements) {
    const badValue = values.find((value) => !VALUE.test(value));
    let problem: string | undefined;
    if (!KEY.test(key)) problem = `${JSON.stringify(key)} is not a label key`;
    else if (badValue !== undefined) problem = `${JSON.stringify(badValue)} is not a label value`;
    else if (!OPERATORS.includes(operator)) problem = `the operator must be one of ${OPERATORS.join(", ")}`;
    else if (operator.endsWith("In") && values.length === 0) problem = `${operator} needs at least one value`;
    if (problem) throw new TerminalError(`Bad label selector ${JSON.stringify(selector)}: ${problem}.`);
  }
  return requirements;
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
  const requirements = requirementsOf(selector);
  return (labels) =>
    requirements.every(({ key, operator, values = [] }) => {
      const value = own(labels, key);
      const holds = value !== undefined && (!operator.endsWith("In") || values.includes(value));
      return operator === "In" || operator === "Exists" ? holds : !holds;
    });
}
