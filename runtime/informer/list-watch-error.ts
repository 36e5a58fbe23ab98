import { messageOf } from "../core/errors.js";
import { isForbidden, isNotFound } from "../core/predicates.js";
import { type Kind, resourceName } from "../resource/kind.js";

/** Names the resource and, for the two faults that never mend themselves, the fix. */
export function listWatchError(kind: Kind, namespace: string | undefined, cause: unknown): Error {
  const what = `${resourceName(kind)}${namespace ? ` in namespace ${namespace}` : ""}`;
  let why = messageOf(cause);
  if (isNotFound(cause)) why = `the server does not serve ${kind.apiVersion} ${kind.kind}. Install its CRD.`;
  else if (isForbidden(cause)) why += ". Grant list and watch on it.";
  return new Error(`Cannot list and watch ${what}: ${why}`, { cause });
}
