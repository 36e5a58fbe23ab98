import type { Readable } from "node:stream";
import { LineSplitter } from "../client/transport/lines.js";
import { errorFromStatus } from "../client/transport/requester.js";
import { NetworkError } from "../client/transport/transport.js";
import type { StoredObject } from "../resource/metadata.js";
import { assertWellFormed } from "./well-formed.js";

export interface WatchEvent {
  readonly type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK";
  readonly object: StoredObject;
}

type RawEvent = Partial<WatchEvent> | { readonly type: "ERROR"; readonly object: object } | undefined;

function parseEvent(line: string): WatchEvent {
  let event: RawEvent;
  try {
    event = JSON.parse(line) as RawEvent;
  } catch {
    // The parser's message would quote the line, which may hold a Secret.
  }
  if (event?.type === "ERROR") throw errorFromStatus(event.object);
  if (!event?.object?.metadata?.resourceVersion) throw new Error("the watch sent a line that is not an event");
  assertWellFormed(event.object);
  return event as WatchEvent;
}

/** Passes on each event as it arrives. Resolves at a clean end, and rejects at any other. */
export function readWatch(body: Readable, host: string, onEvent: (event: WatchEvent) => void): Promise<void> {
  return new Promise((resolve, reject) => {
    const lines = new LineSplitter();
    const cutShort = (): void =>
      reject(NetworkError.from(body.errored ?? new NetworkError("reset", "the watch was cut short"), host));
    if (body.destroyed) return cutShort();
    body.on("data", (chunk: Buffer) => {
      try {
        for (const line of lines.push(chunk)) if (!body.destroyed) onEvent(parseEvent(line));
      } catch (error) {
        reject(error);
        body.destroy();
      }
    });
    body.on("end", () => (lines.midLine ? cutShort() : resolve()));
    body.on("error", cutShort);
    body.on("close", cutShort);
  });
}
