// Whether a system has refused a create because the name is taken. Pure.
import { causeChain } from "../../core/errors.js";

/** Where the common HTTP clients and SDKs put a reply's status. */
const STATUS_PATHS = [["status"], ["statusCode"], ["code"], ["response", "status"], ["$metadata", "httpStatusCode"]];
const CONFLICT = 409;

/** An SDK may give these by getters of its classes. */
function at(value: unknown, path: readonly string[]): unknown {
  return path.reduce((it, key) => (it as Record<string, unknown> | null | undefined)?.[key], value);
}

function saysSo(error: Error): boolean {
  const words = [error.name, at(error, ["code"]), error.message].filter((it) => typeof it === "string");
  return (
    STATUS_PATHS.some((path) => at(error, path) === CONFLICT) || words.some((text) => /already[ _]?exist/i.test(text))
  );
}

export function saysAlreadyExists(thrown: unknown): boolean {
  return causeChain(thrown).some(saysSo);
}
