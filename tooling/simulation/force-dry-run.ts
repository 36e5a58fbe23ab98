// The only way from a preview to the API server. Whatever reaches it, no write leaves that is not a dry run.
import type { HttpRequest, Send } from "../../runtime/client/transport/transport.js";
import { sleep } from "../../runtime/core/clock.js";
import { isObject } from "../../runtime/core/json.js";
import { parsePath } from "./parse-request.js";
import { asOurs } from "./guard.js";

const REQUESTS_PER_SECOND = 100;
const BURST = 200;

/** These pass a request on to a pod or a node, and know no dry run. */
export function reachesBeyondServer({ path, upgrade }: HttpRequest): boolean {
  const [, subresource = ""] = parsePath(decodeURI(path.split("?", 1)[0] ?? "")).resource.split("/");
  return upgrade === true || ["exec", "attach", "portforward", "proxy"].includes(subresource);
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
    if (reachesBeyondServer(request)) throw new Error("A preview sends nothing to pods or nodes.");
    nextFreeMs = Math.max(nextFreeMs, performance.now() - BURST * intervalMs) + intervalMs;
    const waitMs = nextFreeMs - performance.now();
    if (waitMs > 0) await cancellation.race(sleep(waitMs));
    const safe = request.method === "GET" || request.method === "HEAD" ? request : asDryRun(request);
    return asOurs(() => send(safe, cancellation));
  };
}
