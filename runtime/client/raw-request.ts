// A request that no typed verb covers.
import { TerminalError } from "../core/errors.js";
import { assertNotRounded } from "../core/exact-json.js";
import type { RawRequest } from "./options.js";
import type { Caller, RequestOptions } from "./transport/requester.js";
import { type HttpReply, type HttpRequest, NetworkError } from "./transport/transport.js";

export function sendRaw(raw: RawRequest, options: RequestOptions, caller: Caller): Promise<unknown> {
  const request = toHttpRequest(raw);
  const beforeSend = request.method === "GET" ? undefined : caller.beforeWrite;
  return caller.requester.run({ ...request, beforeSend }, options, caller.scope, bodyOf);
}

export function toHttpRequest({ method = "GET", path, query = {}, body, headers }: RawRequest): HttpRequest {
  if (!/^\/(?!\/)[!-~]*$/.test(path) || /[#\\]|\/\.\.(\/|\?|$)/.test(path)) {
    throw new TerminalError(
      `${JSON.stringify(path)} is not a path. Start it with one slash, and encode any name in it.`,
    );
  }
  assertNotRounded(path, body);
  const pairs = Object.entries(query).flatMap(([name, value]) =>
    value === undefined ? [] : [`${encodeURIComponent(name)}=${encodeURIComponent(value)}`],
  );
  const type = method === "PATCH" ? "application/merge-patch+json" : "application/json";
  return {
    method,
    path: pairs.length === 0 ? path : `${path}${path.includes("?") ? "&" : "?"}${pairs.join("&")}`,
    headers: { accept: "application/json, */*", ...(body !== undefined && { "content-type": type }), ...headers },
    body: typeof body === "string" || body === undefined ? body : JSON.stringify(body),
  };
}

function bodyOf({ headers, text }: HttpReply): unknown {
  if (!text || !headers["content-type"]?.includes("json")) return text;
  try {
    return JSON.parse(text);
  } catch {
    // The parser's message would quote the body, which may be a Secret.
    throw new NetworkError("other", "the API server's reply is not JSON");
  }
}
