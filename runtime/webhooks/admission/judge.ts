// Runs an admission webhook's handlers on one request. A throw is a bug, and is left to the failure policy.
import jsonPatch, { type Operation } from "fast-json-patch";
import { cloneJson, deepFreeze, firstDifference, formatPath, jsonEqual } from "../../core/json.js";
import { type AdmissionRequest, call, type AdmissionResult, type AdmissionEnvironment } from "./context.js";
import type { AdmissionDefinition, Handler } from "./definition.js";
import { alsoAmong, atUnchangedFields } from "./old-faults.js";

export interface Mutated extends AdmissionResult {
  readonly object: object;
  readonly patch: readonly Operation[];
}

export type Verdict = AdmissionResult | Mutated;
export type Judge = (request: AdmissionRequest) => Promise<Verdict>;

/** While a release rolls out, a replica can be asked about an operation that its own code does not take. */
function handlerFor(
  definition: AdmissionDefinition,
  action: "mutate" | "validate",
  { operation }: AdmissionRequest,
): Handler {
  const isLeftOut = (operation === "CREATE" || operation === "UPDATE") && !definition.operations.includes(operation);
  const handler = action === "validate" && operation === "DELETE" ? definition.validateDelete : definition[action];
  return (isLeftOut ? undefined : handler) ?? (() => undefined);
}

/** The patch is the difference to an edited copy, so it touches only what the handler touched. */
export async function mutate(
  definition: AdmissionDefinition,
  request: AdmissionRequest,
  environment: AdmissionEnvironment,
): Promise<Mutated> {
  const given = request.object as object;
  deepFreeze(request.oldObject);
  const draft = cloneJson(given);
  const said = await call(handlerFor(definition, "mutate", request), draft, definition, request, environment);
  if (jsonEqual(draft, given)) return { ...said, object: given, patch: [] };
  const object = cloneJson(draft);
  return { ...said, object, patch: jsonPatch.compare(given, object) };
}

/** For tests and `dev`. The server calls a mutator again if a later one changed the object. */
export async function mutateTwice(
  definition: AdmissionDefinition,
  request: AdmissionRequest,
  environment: AdmissionEnvironment,
): Promise<Mutated> {
  const first = await mutate(definition, request, environment);
  if (first.patch.length === 0) return first;
  const second = await mutate(definition, { ...request, object: first.object }, environment);
  const changed = firstDifference(first.object, second.object);
  if (!changed) return first;
  throw new Error(
    `The mutate of "${definition.name}" changed ${formatPath(changed)} again when it ran on its own result. ` +
      "The server can call it twice, so add only what is not there yet.",
  );
}

export async function validate(
  definition: AdmissionDefinition,
  request: AdmissionRequest,
  environment: AdmissionEnvironment,
): Promise<AdmissionResult> {
  // An edit here would be lost in silence.
  const [object, old] = [deepFreeze(request.object), deepFreeze(request.oldObject)];
  const isDelete = request.operation === "DELETE";
  const handler = handlerFor(definition, "validate", request);
  const said = await call(handler, isDelete ? old : object, definition, request, environment);
  if (request.operation !== "UPDATE") return said;

  const untouched = atUnchangedFields(said.problems, object, old);
  if (untouched.length === 0) return said;
  // An unchanged field is not enough: a change to another field may be what made it wrong.
  const before = await call(handler, old, definition, { ...request, object: old }, environment).catch(() => undefined);
  const tolerated = alsoAmong(untouched, before?.problems ?? []);
  return {
    problems: said.problems.filter((problem) => !tolerated.has(problem)),
    denials: said.denials,
    warnings: [...said.warnings, ...[...tolerated].map(({ field, message }) => `${field}: ${message}`)],
  };
}
