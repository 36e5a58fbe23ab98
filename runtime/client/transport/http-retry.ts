import { isRetryAfterResponse, retryAfterMs } from "../../retry/retry-after.js";
import { type HttpRequest, NetworkError } from "./transport.js";

const NETWORK_RETRY_MS = 1000;

/** How long client-go would wait before sending `request` again, or undefined if it would not. */
export function httpRetryDelayMs(request: HttpRequest, error: unknown): number | undefined {
  if (!(error instanceof NetworkError)) return isRetryAfterResponse(error) ? retryAfterMs(error) : undefined;
  if (request.method !== "GET") return undefined;
  const retried = error.fault === "reset" || error.fault === (request.watch ? "timeout" : "lost");
  return retried ? NETWORK_RETRY_MS : undefined;
}
