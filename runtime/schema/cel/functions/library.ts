import { celEnv, type CelValue, isCelError } from "@bufbuild/cel";
import { fail, giveUp } from "../failures.js";
import type { Value } from "../values.js";
import type { Overload, Parameter } from "./overload.js";

const { funcs } = celEnv();

/** A function of the CEL library. Only those on numbers are taken, since on text and times it differs from the server. */
export function fromLibrary(name: string, parameters: readonly Parameter[]): Overload {
  const run = (args: readonly Value[]): Value => {
    const result = funcs.find(name)?.call(0, undefined, args as CelValue[]) ?? giveUp(`${name} is not known here`);
    return isCelError(result) ? fail(result.message) : (result as Value);
  };
  return { name, parameters, run };
}
