// Promise: what a gateway says in place of the API server behind it never reads as an object or a kind that has gone.
// An API server's own 404 for a kind that it does not serve is plain text too. So a reply in doubt is asked for again,
// once the API server has been seen to answer.
import { type HttpReply, type HttpRequest, NetworkError, type Send } from "../../client/transport/transport.js";
import { valueAt } from "../../core/json.js";

export const PROBE: HttpRequest = { method: "GET", path: "/api/v1/namespaces/kube-system", headers: {} };

export function noApiServer(): NetworkError {
  return new NetworkError("other", "its server is no API server");
}

export function kindIn({ text }: HttpReply): unknown {
  try {
    return valueAt(JSON.parse(text), ["kind"]);
  } catch {
    return undefined;
  }
}

function isInDoubt({ method, receive }: HttpRequest, reply: HttpReply): boolean {
  if (reply.code === 404) return kindIn(reply) !== "Status";
  if (reply.code >= 300 || reply.stream || reply.socket || (receive && reply.code === 200)) return false;
  const kind = kindIn(reply);
  return method === "GET" && (kind === undefined || kind === "Status");
}

export function confirmed(send: Send): Send {
  return async (request, cancellation) => {
    const reply = await send(request, cancellation);
    if (!isInDoubt(request, reply)) return reply;
    const probe = await send(PROBE, cancellation);
    if (kindIn(probe) !== (probe.code === 403 ? "Status" : "Namespace")) throw noApiServer();
    return send(request, cancellation);
  };
}
