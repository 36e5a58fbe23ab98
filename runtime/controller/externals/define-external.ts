import type { External, ExternalDefinition, ExternalOptions } from "../define/external.js";
import type { DefinedExternal } from "./contract.js";
import { ControllerExternals } from "./controller-externals.js";
import { findOptionsMistake } from "./options.js";
import { Externals } from "./run-externals.js";

const FUNCTIONS = ["key", "find", "create", "delete"] as const;

function findMistake(external: ExternalDefinition): string | undefined {
  const { name, foundBy, repeatable, appearsWithinMs = 0, pollMs = 1, limit } = external;
  if (typeof name !== "string" || !/^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$/.test(name)) {
    return "its name must be up to 63 lower-case letters, digits and hyphens";
  }
  if (!["key", "mark", "id"].includes(foundBy)) return 'foundBy must be "key", "mark" or "id"';
  const missing = FUNCTIONS.find((it) => typeof external[it] !== "function");
  if (missing) return `it needs a ${missing} function`;
  if (repeatable && foundBy !== "id") return 'repeatable is only for foundBy: "id"';
  if (!(appearsWithinMs >= 0 && appearsWithinMs < Infinity)) return "appearsWithinMs must be a number from 0";
  if (!(pollMs > 0 && pollMs < Infinity)) return "pollMs must be a number above 0";
  const { perSecond = 1, concurrency = 1 } = limit ?? {};
  if (!(perSecond > 0)) return "limit.perSecond must be above 0";
  if (!Number.isInteger(concurrency) || concurrency < 1) return "limit.concurrency must be a whole number from 1";
  return findOptionsMistake(external, external);
}

const start: DefinedExternal["~start"] = (host) => {
  const controller = new ControllerExternals(host);
  return (run) => new Externals(controller, run);
};

/** Declares a type of thing outside the cluster, for a controller's `externals`. It does no I/O. */
export function defineExternal<Want, State, Deps = unknown, const Name extends string = string>(
  options: ExternalOptions<Want, State, Deps, Name>,
): External<Want, State, Deps, Name> {
  const mistake = findMistake(options as ExternalDefinition);
  if (mistake) throw new TypeError(`The external "${options.name}" is not valid: ${mistake}.`);
  const defined = { ...options, "~start": start };
  return defined;
}
