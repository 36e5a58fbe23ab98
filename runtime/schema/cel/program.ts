import type { Budget } from "./budget.js";
import { EvaluationError, fail, giveUp } from "./failures.js";
import type { Node } from "./syntax.js";
import { is, type Optional, typeOf, type Value } from "./values.js";

/** The state of one evaluation. */
export interface Frame {
  readonly budget: Budget;
  /** By the index of each name in its `Scope`. A macro writes those that it declares. */
  readonly variables: (Value | undefined)[];
}

export type Program = (frame: Frame) => Value;

export interface Scope {
  /** The variables, outermost first. */
  readonly names: readonly string[];
  /** Whether the schema has a value whose type only shows at run time. */
  readonly hasIntOrString: boolean;
}

export type Compile = (node: Node, scope: Scope) => Program;

/** An error is slow to make, since it records the stack. */
const STEPS_PER_ERROR = 20;

export function asBool(value: Value): boolean {
  return typeof value === "boolean" ? value : fail("no such overload");
}

export function asOptional(value: Value): Optional {
  return is(value, "optional") ? value : giveUp(`it takes a value of type ${typeOf(value)} for an optional`);
}

/** `||` if `decisive` is true, and `&&` if it is false. A decisive term wins even over an earlier error. */
export function decide(decisive: boolean, count: number, term: (index: number) => Value, budget: Budget): boolean {
  let firstError: EvaluationError | undefined;
  for (let index = 0; index < count; index++) {
    try {
      if (asBool(term(index)) === decisive) return decisive;
    } catch (error) {
      if (!(error instanceof EvaluationError)) throw error;
      budget.spend(STEPS_PER_ERROR);
      firstError ??= error;
    }
  }
  if (firstError) throw firstError;
  return !decisive;
}
