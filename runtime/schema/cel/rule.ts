// The verdict of one rule on one value, in the server's words.
import type { Counterpart } from "../counterpart.js";
import type { Problem } from "../problem.js";
import { type JsonSchema, mapValuesOf, type Path, type Rule } from "../schema.js";
import { isSameApartFromOrder } from "../unchanged.js";
import type { Budget } from "./budget.js";
import { compile } from "./compile.js";
import { EvaluationError, NotCheckable } from "./failures.js";
import { fromJson } from "./from-json.js";
import type { Program, Scope } from "./program.js";
import { namesOldSelf, parseRule } from "./syntax.js";
import { optionalOf, type Value } from "./values.js";

export interface Subject {
  readonly path: Path;
  readonly value: unknown;
  readonly counterpart: Counterpart;
}

export type Check = (subject: Subject, budget: Budget) => Problem | undefined;

type Outcome = Value | EvaluationError | NotCheckable;

const LONGEST_MESSAGE_BYTES = 5 * 1024;

function hasIntOrString(schema: JsonSchema | undefined): boolean {
  if (!schema) return false;
  const parts = [schema.items, mapValuesOf(schema), ...Object.values(schema.properties ?? {})];
  return schema["x-kubernetes-int-or-string"] === true || parts.some(hasIntOrString);
}

function outcomeOf<T>(work: () => T): T | EvaluationError | NotCheckable {
  try {
    return work();
  } catch (error) {
    if (error instanceof EvaluationError || error instanceof NotCheckable) return error;
    throw error;
  }
}

/** Compiles the source when it is first run, and only then. */
function lazily(
  source: string,
  schema: JsonSchema,
): (variables: readonly (() => Value | undefined)[], budget: Budget) => Outcome {
  let program: Program | EvaluationError | NotCheckable | undefined;
  const scope = (): Scope => ({ names: ["self", "oldSelf"], hasIntOrString: hasIntOrString(schema) });
  return (variables, budget) => {
    program ??= outcomeOf(() => compile(parseRule(source), scope()));
    const run = program;
    if (run instanceof Error) return run;
    budget.startRule();
    return outcomeOf(() => run({ budget, variables: variables.map(outcomeOf) }));
  };
}

/** Such as `.limits['cpu.max']`. */
function stepsOf(fieldPath: string): string[] {
  const steps = fieldPath.matchAll(/\.([^.[\]]+)|\['((?:\\.|[^\\'])*)'\]/gy);
  return [...steps].map(([, plain, quoted = ""]) => plain ?? quoted.replace(/\\(['\\])/g, "$1"));
}

function withReason(reason: string | undefined, type: string, detail: string): string {
  if (reason === "FieldValueRequired") return `Required value: ${detail}`;
  if (reason === "FieldValueForbidden") return `Forbidden: ${detail}`;
  return `${reason === "FieldValueDuplicate" ? "Duplicate" : "Invalid"} value: "${type}": ${detail}`;
}

/** Undefined for a result that the server would not show. */
function usableMessage(result: Outcome | undefined): string | undefined {
  const text = typeof result === "string" ? result.trim() : "";
  return text === "" || text.includes("\n") || Buffer.byteLength(text) > LONGEST_MESSAGE_BYTES ? undefined : text;
}

/** `schema` is the one that holds the rule, as rules see it. */
export function checkOf(rule: Rule, schema: JsonSchema): Check {
  const { type = "" } = schema;
  const isTransition = namesOldSelf(rule.rule);
  const test = lazily(rule.rule, schema);
  const explain = rule.messageExpression ? lazily(rule.messageExpression, schema) : undefined;
  // A message can read `oldSelf` only if some rule beside it does.
  const messageSeesOld = explain && schema["x-kubernetes-validations"]?.some((it) => namesOldSelf(it.rule));
  const name = (rule.message || rule.rule).trim();

  return ({ path, value, counterpart }, budget) => {
    const old = counterpart.old ?? undefined;
    if (isTransition && old === undefined && !rule.optionalOldSelf) return undefined;
    const self = (): Value => fromJson(value, schema);
    const oldSelf = (): Value | undefined => (old === undefined ? undefined : fromJson(old, schema));
    const oldSelfOfRule = (): Value | undefined => (rule.optionalOldSelf ? optionalOf(oldSelf()) : oldSelf());

    const result = test(isTransition ? [self, oldSelfOfRule] : [self], budget);
    if (result === true) return undefined;
    if (result instanceof NotCheckable) {
      return { path, severity: "not-checked", message: `Not checked, because ${result.message}: ${rule.rule.trim()}` };
    }
    if (result instanceof EvaluationError) {
      const message = withReason(undefined, type, `${result.message} evaluating rule: ${name}`);
      return { path, severity: "error", message };
    }
    const explanation = usableMessage(explain?.(messageSeesOld ? [self, oldSelf] : [self], budget));
    const mayStand = !isTransition && (counterpart.isUnchanged || isSameApartFromOrder(value, old, schema));
    return {
      path: [...path, ...stepsOf(rule.fieldPath ?? "")],
      severity: mayStand ? "warning" : "error",
      message: withReason(rule.reason, type, explanation ?? (rule.message ? name : `failed rule: ${name}`)),
    };
  };
}
