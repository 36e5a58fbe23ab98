// For each request, `node:http2` calls `AsyncResource.prototype.bind`, which gives its result a deprecated accessor.
// V8 makes accessors in its old generation, so this one keeps the whole request until a full collection.
import { AsyncResource } from "node:async_hooks";
import type { ClientHttp2Session, ClientHttp2Stream } from "node:http2";

type Callback = (...args: unknown[]) => unknown;

function bindWithoutAccessor(this: AsyncResource, callback: Callback, thisArg?: unknown): Callback {
  return (...args) => this.runInAsyncScope(callback, thisArg, ...args);
}

/** `session.request`, at less cost. Node's own `bind` is back in place before this returns. */
export function openStream(
  session: ClientHttp2Session,
  headers: Record<string, string | string[]>,
  endStream: boolean,
): ClientHttp2Stream {
  const prototype: { bind: unknown } = AsyncResource.prototype;
  const nodesBind = prototype.bind;
  prototype.bind = bindWithoutAccessor;
  try {
    return session.request(headers, { endStream });
  } finally {
    prototype.bind = nodesBind;
  }
}
