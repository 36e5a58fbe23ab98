import { findApiError } from "./errors.js";

const KNOWN_REASONS = new Set(
  `Unauthorized Forbidden NotFound AlreadyExists Conflict Gone Invalid ServerTimeout StorageReadError Timeout
   TooManyRequests BadRequest MethodNotAllowed NotAcceptable RequestEntityTooLarge UnsupportedMediaType
   InternalError Expired ServiceUnavailable`.split(/\s+/),
);

/** As in apimachinery, the reason decides, and the code counts only beside an unknown reason. */
function matches(error: unknown, reason: string, code?: number): boolean {
  const found = findApiError(error);
  if (!found) return false;
  return found.reason === reason || (found.code === code && !KNOWN_REASONS.has(found.reason));
}

/** A write lost a race. `AlreadyExists` is not a conflict. Every predicate looks through `cause`. */
export function isConflict(error: unknown): boolean {
  return matches(error, "Conflict", 409);
}

/** The object, or its kind, does not exist. */
export function isNotFound(error: unknown): boolean {
  return matches(error, "NotFound", 404);
}

/** The name is in use. */
export function isAlreadyExists(error: unknown): boolean {
  return matches(error, "AlreadyExists");
}

/** The object failed validation, or a JSON patch `test` failed. */
export function isInvalid(error: unknown): boolean {
  return matches(error, "Invalid", 422);
}

/** RBAC or admission refused the request. */
export function isForbidden(error: unknown): boolean {
  return matches(error, "Forbidden", 403);
}

/** The server no longer has what was asked for. */
export function isGone(error: unknown): boolean {
  return matches(error, "Gone", 410);
}

/** A resourceVersion or continue token is too old. */
export function isExpired(error: unknown): boolean {
  return matches(error, "Expired");
}

/** The server is shedding load. */
export function isTooManyRequests(error: unknown): boolean {
  return matches(error, "TooManyRequests") || findApiError(error)?.code === 429;
}
