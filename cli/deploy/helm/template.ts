// Writes objects as Helm templates. Only an `Expression` is ever run: every other text stays text.
import { randomBytes } from "node:crypto";
import { isObject } from "../../../runtime/core/json.js";
import { formatObjects } from "../../../tooling/manifest/parse.js";

/** A value that Helm works out, in Go's template language. */
export class Expression {
  readonly code: string;

  constructor(code: string) {
    this.code = code;
  }
}

/** The value of a field that is left out unless a condition holds. A `null` there would reset what another has set. */
export class OnlyIf extends Expression {
  readonly condition: string;

  constructor(condition: string, code: string) {
    super(code);
    this.condition = condition;
  }
}

/** Random, so that no user's text holds it. It never reaches a file. */
const MARK = `kw${randomBytes(8).toString("hex")}`;

/** A text that may stand within others, and that `expression` takes the place of. It is also a valid name. */
export function standIn(expression: string): string {
  return `${MARK}-${Buffer.from(expression).toString("hex")}-${MARK}`;
}

export const RELEASE_NAMESPACE = standIn(".Release.Namespace");

/** Helm would run the first, and deletes the second from its output. */
const UNSAFE = new RegExp(`\\{\\{|<no value>|${MARK}`);

function textCode(text: string): string {
  const parts = text
    .split(new RegExp(`${MARK}-([0-9a-f]+)-${MARK}`))
    .map((part, index) => (index % 2 ? Buffer.from(part, "hex").toString() : JSON.stringify(part)));
  const code = parts.filter((part) => part !== '""');
  return code.length > 1 ? `(print ${code.join(" ")})` : (code[0] ?? '""');
}

/** Any value as an operand. */
export function codeOf(value: unknown): string {
  if (value instanceof Expression) return `(${value.code})`;
  if (typeof value === "string") return textCode(value);
  if (Array.isArray(value)) return `(${["list", ...value.map(codeOf)].join(" ")})`;
  if (!isObject(value)) return value === null ? "nil" : JSON.stringify(value);
  const entries = Object.entries(value).filter(([, item]) => item !== undefined);
  return `(${["dict", ...entries.flat().map(codeOf)].join(" ")})`;
}

/** Each expression is written as JSON, which is YAML at any indentation. */
export function yamlTemplateOf(object: object): string {
  const actions: string[] = [];
  const conditions = new Map<string, string>();
  const token = (code: string): string => `${MARK}x${actions.push(`{{ ${code} | toJson }}`) - 1}x`;
  const withTokens = (value: unknown): unknown => {
    if (value instanceof Expression) {
      const text = token(value.code);
      if (value instanceof OnlyIf) conditions.set(text, value.condition);
      return text;
    }
    if (typeof value === "string") return UNSAFE.test(value) ? token(textCode(value)) : value;
    if (Array.isArray(value)) return value.map(withTokens);
    return isObject(value)
      ? Object.fromEntries(Object.entries(value).map((entry) => entry.map(withTokens) as [string, unknown]))
      : value;
  };
  const lines = formatObjects([withTokens(object) as object]);
  const text = lines.replace(new RegExp(`^.*: (${MARK}x\\d+x)\\n`, "gm"), (line, found: string) => {
    const condition = conditions.get(found);
    return condition ? when(condition, line) : line;
  });
  return text.replace(new RegExp(`${MARK}x(\\d+)x`, "g"), (_, index: string) => actions[Number(index)] ?? "");
}

export function templateOf(objects: readonly object[]): string {
  return objects.map((object) => `---\n${yamlTemplateOf(object)}`).join("");
}

export function when(condition: string, template: string, otherwise?: string): string {
  return `{{- if ${condition} }}\n${template}${otherwise ? `{{- else }}\n${otherwise}` : ""}{{- end }}\n`;
}

/** Stands for all of `watchNamespaces`, with commas between them. */
export const WATCHED = standIn('(join "," .Values.watchNamespaces)');
