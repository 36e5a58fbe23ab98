// Parses a rule. The library's parser knows neither optionals nor most macros, so the source is respelt for it:
//   a.?b        becomes  a.OPTIONAL_b
//   [?a] {?a:b} become   [OPTIONAL ? 0 : a] and {OPTIONAL ? 0 : a : b}, as nothing binds more loosely than `?:`
//   a.f(...)    becomes  a.MACRO_f(...), which the parser leaves as a call even if `f` is a macro
import { celUint, parse } from "@bufbuild/cel";
import { messageOf } from "../../core/errors.js";
import { giveUp } from "./failures.js";
import type { Value } from "./values.js";

/** An item, key or index, which may have a `?` before it. */
export interface Element {
  readonly node: Node;
  readonly isOptional: boolean;
}

/** A function, a method, a macro or an operator such as `_+_`. */
export interface Call {
  readonly is: "call";
  readonly name: string;
  readonly target: Node | undefined;
  readonly args: readonly Node[];
}

export type Node =
  | { readonly is: "constant"; readonly value: Value }
  | { readonly is: "name"; readonly name: string }
  | { readonly is: "field"; readonly of: Node; readonly name: string; readonly isOptional: boolean }
  | { readonly is: "has"; readonly of: Node; readonly name: string }
  | { readonly is: "index"; readonly of: Node; readonly index: Element }
  | { readonly is: "list"; readonly items: readonly Element[] }
  | { readonly is: "map"; readonly entries: readonly (readonly [Element, Node])[] }
  | Call;

type Expr = ReturnType<typeof parse>["expr"];

const OPTIONAL = "__optional__";
const MACRO = "__macro__";
const MAX_LENGTH = 100_000;
const MAX_DEPTH = 250;

const RAW_TEXT = /[rR](?:'''[^]*?'''|"""[^]*?"""|'[^'\n]*'|"[^"\n]*")/;
const TEXT = /'''(?:\\[^]|[^\\])*?'''|"""(?:\\[^]|[^\\])*?"""|'(?:\\.|[^\\'\n])*'|"(?:\\.|[^\\"\n])*"/;
/** A quote that is never closed takes the rest, so that no text is searched twice. */
const TOKEN = new RegExp(`//.*|[bB]?(?:${RAW_TEXT.source}|${TEXT.source})|['"][^]*|\\w+|\\s+|[^]`, "g");

/** Without comments. A run of white space is one token. */
function tokensOf(source: string): string[] {
  return (source.slice(0, MAX_LENGTH).match(TOKEN) ?? []).filter((token) => !token.startsWith("//"));
}

/** Works on a rule that cannot be parsed, too. */
export function namesOldSelf(source: string): boolean {
  const tokens = tokensOf(source);
  return tokens.some((token, index) => token === "oldSelf" && tokens[index - 1] !== ".");
}

function respell(source: string): string {
  const tokens = tokensOf(source);
  const places = [...tokens.keys()].filter((place) => tokens[place]?.trim());
  const words = places.map((place) => tokens[place] ?? "");
  if (words.some((word) => word.startsWith(OPTIONAL) || word.startsWith(MACRO))) giveUp("it uses a reserved name");
  for (const [index, place] of places.entries()) {
    const [before = "", word = "", after] = [words[index - 1], words[index], words[index + 1]];
    if (word === "?" && before === ".") tokens[place] = "";
    else if (word === "?" && ["[", "{", ","].includes(before)) tokens[place] = `${OPTIONAL} ? 0 : `;
    else if (before === "?" && words[index - 2] === ".") tokens[place] = OPTIONAL + word;
    else if (before === "." && after === "(") tokens[place] = MACRO + word;
  }
  return tokens.join("");
}

function constantOf({ constantKind }: Extract<Expr["exprKind"], { case: "constExpr" }>["value"]): Value {
  switch (constantKind.case) {
    case "nullValue":
      return null;
    case "uint64Value":
      return celUint(constantKind.value);
    case "boolValue":
    case "int64Value":
    case "doubleValue":
    case "stringValue":
    case "bytesValue":
      return constantKind.value;
    default:
      return giveUp("it has an unknown kind of constant");
  }
}

function elementOf(expr: Expr | undefined, depth: number): Element {
  const node = nodeOf(expr, depth);
  const [condition, , marked] = node.is === "call" && node.name === "_?_:_" ? node.args : [];
  const isMarked = marked !== undefined && condition?.is === "name" && condition.name === OPTIONAL;
  return isMarked ? { node: marked, isOptional: true } : { node, isOptional: false };
}

function nodeOf(expr: Expr | undefined, parentDepth: number): Node {
  const depth = parentDepth + 1;
  if (depth > MAX_DEPTH) giveUp("it is nested too deeply");
  const kind = expr?.exprKind;
  switch (kind?.case) {
    case "constExpr":
      return { is: "constant", value: constantOf(kind.value) };
    case "identExpr":
      return { is: "name", name: kind.value.name };
    case "selectExpr": {
      const { operand, field, testOnly } = kind.value;
      const of = nodeOf(operand, depth);
      const isOptional = field.startsWith(OPTIONAL);
      if (testOnly) return isOptional ? giveUp("has() cannot end in .?") : { is: "has", of, name: field };
      return { is: "field", of, name: isOptional ? field.slice(OPTIONAL.length) : field, isOptional };
    }
    case "callExpr": {
      const { function: name, target, args } = kind.value;
      if (name === "_[_]") return { is: "index", of: nodeOf(args[0], depth), index: elementOf(args[1], depth) };
      return {
        is: "call",
        name: name.replace(MACRO, ""),
        target: target && nodeOf(target, depth),
        args: args.map((arg) => nodeOf(arg, depth)),
      };
    }
    case "listExpr":
      return { is: "list", items: kind.value.elements.map((item) => elementOf(item, depth)) };
    case "structExpr": {
      if (kind.value.messageName) giveUp("it builds a message");
      const entries = kind.value.entries.map(({ keyKind, value }) => {
        const key = keyKind.case === "mapKey" ? keyKind.value : undefined;
        return [elementOf(key, depth), nodeOf(value, depth)] as const;
      });
      return { is: "map", entries };
    }
    default:
      return giveUp("it has an unknown kind of expression");
  }
}

function parseRespelt(source: string): Expr {
  try {
    return parse(source).expr;
  } catch (error) {
    // The place is one in the respelt text.
    return giveUp(`it could not be parsed (${messageOf(error).replace(/^<input>:\d+:\d+: /, "")})`);
  }
}

export function parseRule(source: string): Node {
  if (source.length > MAX_LENGTH) giveUp("it is too long");
  return nodeOf(parseRespelt(respell(source)), 0);
}
