// Every function that a rule can call, and the choice among overloads.
import type { Budget } from "../budget.js";
import { fail, giveUp } from "../failures.js";
import type { Scope } from "../program.js";
import { type TypeName, typeOf, type Value } from "../values.js";
import { CONVERSIONS } from "./conversions.js";
import { FORMATS } from "./formats.js";
import { LISTS } from "./lists.js";
import { NETWORK } from "./network.js";
import { OPERATORS } from "./operators.js";
import { OPTIONALS } from "./optionals.js";
import type { Overload, Parameter } from "./overload.js";
import { PRINTF } from "./printf.js";
import { QUANTITIES } from "./quantities.js";
import { REGEX } from "./regex.js";
import { SEMVER } from "./semver.js";
import { STRINGS } from "./strings.js";
import { TIME } from "./time.js";
import { URLS } from "./urls.js";

const STANDARD = [OPERATORS, CONVERSIONS, TIME, OPTIONALS, STRINGS, PRINTF, REGEX, LISTS];
const KUBERNETES = [URLS, NETWORK, QUANTITIES, SEMVER, FORMATS];
const OVERLOADS = [...STANDARD, ...KUBERNETES].flat();

type Fit = (parameter: Parameter, type: TypeName | undefined) => boolean;

const fits: Fit = (parameter, type) => parameter === "any" || parameter === type;
const fitsAsIntOrString: Fit = (parameter, type) =>
  fits(parameter, type) || (parameter === "int" && type === "string") || (parameter === "string" && type === "int");

function choose(overloads: readonly Overload[], types: readonly TypeName[], fit: Fit): Overload | undefined {
  return overloads.find(({ parameters }) => parameters.every((parameter, index) => fit(parameter, types[index])));
}

export function findFunction(
  name: string,
  arity: number,
  { hasIntOrString }: Scope,
): ((args: readonly Value[], budget: Budget) => Value) | undefined {
  const overloads = OVERLOADS.filter((it) => it.name === name && it.parameters.length === arity);
  if (overloads.length === 0) return undefined;
  return (args, budget) => {
    for (const arg of args) if (typeof arg === "string" || arg instanceof Uint8Array) budget.spendOnText(arg.length);
    const types = args.map(typeOf);
    const chosen = choose(overloads, types, fits);
    if (chosen) return chosen.run(args, budget);
    // The server checks types when it takes the CRD. Only a null or an int-or-string gets past that, and fails here.
    if (types.includes("null") || (hasIntOrString && choose(overloads, types, fitsAsIntOrString))) {
      fail("no such overload");
    }
    return giveUp(`${name.replace(/^[._@]|_$/g, "")} is not known here for (${types.join(", ")})`);
  };
}
