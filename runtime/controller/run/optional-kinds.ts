// A run's dealings with kinds whose CRD may be absent.
import { abortable } from "../../core/async.js";
import { findApiError } from "../../core/errors.js";
import type { Kind } from "../../resource/kind.js";
import { Superseded, Waiting } from "../define/early-exits.js";
import type { Run } from "./run.js";

/** What the server answers once a CRD has gone, and while it is going. */
const KIND_GONE_CODES = [404, 405];

export function hasKind(run: Run, kind: Kind): boolean {
  run.declared("reads", kind);
  return run.cluster.cache(kind).isServed;
}

/** Makes a write, or ends the run as not ready if the kind is absent. Every resource runs again when it comes. */
export async function ifServed<T>(run: Run, list: "owns" | "writes", kind: Kind, write: () => Promise<T>): Promise<T> {
  if (!run.declared(list, kind).isOptional) return write();
  const cache = run.cluster.cache(kind);
  if (!cache.isServed) {
    throw new Waiting(
      "KindMissing",
      `the server does not serve ${kind.apiVersion} ${kind.kind}. Install its CRD, or ask ctx.has first`,
    );
  }
  try {
    return await write();
  } catch (error) {
    if (!KIND_GONE_CODES.includes(findApiError(error)?.code ?? 0)) throw error;
    await abortable(cache.catchUp(), run.scope.signal);
    throw cache.isServed ? error : new Superseded(`${kind.kind} is no longer served`);
  }
}
