// The Warning Event of a resource whose runs keep failing.
// Promise: it holds none of the values that the server or a parser quoted, if they may be a Secret's.
import { explainError, findApiError, findCause } from "../core/errors.js";
import { isSecret } from "../resource/kind.js";
import { type Definition, hasInventory } from "./define/definition.js";
import type { Run } from "./run/run.js";
import { declaredKinds } from "./tracking/watched-kind.js";

/** The answers in which the server quotes what it was sent, or the object that a patch led to. */
const QUOTING_CODES = [400, 422, 500];

export function recordFailure({ env, object, definition, journal }: Run, error: unknown): void {
  const quotesInput = QUOTING_CODES.includes(findApiError(error)?.code ?? 0) || findCause(error, "SyntaxError");
  const text = explainError(error);
  // A quoted value may hold quotes itself, so all goes from the first to the last.
  const message = quotesInput && handlesSecrets(definition) ? text.replace(/["'{].*["'}]/s, "(left out)") : text;
  const fallback = object.metadata.deletionTimestamp ? "FinalizeFailed" : "ReconcileFailed";
  env.events.record(object, "Warning", journal.unready?.reason ?? fallback, message);
}

function handlesSecrets(definition: Definition): boolean {
  const hasRule = definition.rbac.some(({ resources = [] }) => resources.includes("secrets"));
  return hasRule || hasInventory(definition) || [definition.kind, ...declaredKinds(definition)].some(isSecret);
}
