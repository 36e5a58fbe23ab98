// The only way from a preview to the API server. Whatever reaches it, no write leaves that is not a dry run.
import type { HttpRequest, Send } from "../../runtime/client/transport/transport.js";
import { sleep } from "../../runtime/core/clock.js";
import { isObject } from "../../runtime/core/json.js";
import { isBuiltIn } from "../../runtime/resource/kind.js";
import { parsePath } from "./parse-request.js";
import { asOurs } from "./guard.js";

const REQUESTS_PER_SECOND = 100;
const BURST = 200;

const isRead = (method: string): boolean => method === "GET" || method === "HEAD";

/** A CRD has no other subresource, so an aggregated API serves this one. It may act on a write in spite of `dryRun`. */
export function isAggregatedAction(apiVersion: string, subresource: string | undefined): boolean {
  return !isBuiltIn({ apiVersion }) && !["status", "scale", undefined].includes(subresource);
}

/** These pass a request on to a pod, a node or an aggregated API, which need not know of dry runs. */
export function reachesBeyondServer({ method, path, upgrade }: HttpRequest): boolean {
  const plainPath = decodeURI(path.split("?", 1)[0] ?? "");
  const [, subresource] = parsePath(plainPath).resource.split("/");
  const [, apiVersion = "v1"] = /^\/apis\/([^/]+\/[^/]+)/.exec(plainPath) ?? [];
  if (!isRead(method) && isAggregatedAction(apiVersion, subresource)) return true;
  return upgrade === true || ["exec", "attach", "portforward", "proxy"].includes(subresource ?? "");
}

function asDryRun(request: HttpRequest): HttpRequest {
  const [path, search] = request.path.split("?");
  const query = new URLSearchParams(search);
  query.set("dryRun", "All");
  const dry = { ...request, path: `${path}?${query.toString()}` };
  if (request.method !== "DELETE") return dry;
  // The server ignores the query of a delete that has a body.
  const options: unknown = JSON.parse(request.body || "{}");
  const body = JSON.stringify({ ...(isObject(options) && options), dryRun: ["All"] });
  return { ...dry, body, headers: { ...dry.headers, "content-type": "application/json" } };
}

export function forceDryRun(send: Send): Send {
  let nextFreeMs = -Infinity;
  const intervalMs = 1000 / REQUESTS_PER_SECOND;
  return async (request, cancellation) => {
    if (reachesBeyondServer(request)) {
      throw new Error("A preview sends nothing to pods or nodes, and no action to an aggregated API.");
    }
    nextFreeMs = Math.max(nextFreeMs, performance.now() - BURST * intervalMs) + intervalMs;
    const waitMs = nextFreeMs - performance.now();
    if (waitMs > 0) await cancellation.race(sleep(waitMs));
    const safe = isRead(request.method) ? request : asDryRun(request);
    return asOurs(() => send(safe, cancellation));
  };
}
