import type { Budget } from "../budget.js";
import type { TypeName, Types, Value } from "../values.js";

export type Parameter = TypeName | "any";

type Arguments<Parameters extends readonly Parameter[]> = {
  -readonly [Index in keyof Parameters]: Parameters[Index] extends TypeName ? Types[Parameters[Index]] : Value;
};

export interface Overload {
  /** A method's name starts with a dot, and its target is its first parameter. */
  readonly name: string;
  readonly parameters: readonly Parameter[];
  readonly run: (args: readonly Value[], budget: Budget) => Value;
}

/** The caller pays for reading the text among the arguments. `run` pays for any work beyond that. */
export function overload<const Parameters extends readonly Parameter[]>(
  name: string,
  parameters: Parameters,
  run: (...args: [...Arguments<Parameters>, Budget]) => Value,
): Overload {
  return { name, parameters, run: (args, budget) => run(...(args as Arguments<Parameters>), budget) };
}
