// Promise: a reply ends as soon as one object in it, one item of a list or one event of a watch is too large to be real.
// Promise: a list with no `items` is not an empty one.
import { pipeline, type Readable, Transform } from "node:stream";
import { ListSplitter } from "../../client/transport/list-splitter.js";
import { NetworkError, receiverOf, type Send } from "../../client/transport/transport.js";
import { valueAt } from "../../core/json.js";
import { noApiServer } from "./confirmed-replies.js";

/** An API server takes no object of over 3 MiB. */
const MAX_MIB = 32;
const MAX_BYTES = MAX_MIB * 2 ** 20;

type Receive = (chunk: Buffer) => void;

function tooLarge(): NetworkError {
  return new NetworkError("other", `its server is sending an object of over ${MAX_MIB} MiB`);
}

function withBoundedLines(stream: Readable): Readable {
  let bytes = 0;
  const lines = new Transform({
    transform(chunk: Buffer, _encoding, done) {
      bytes = chunk.includes("\n") ? 0 : bytes + chunk.length;
      done(bytes > MAX_BYTES ? tooLarge() : null, chunk);
    },
  });
  return pipeline(stream, lines, () => undefined);
}

export function bounded(send: Send): Send {
  return async (request, cancellation) => {
    let chunks: Buffer[] = [];
    let items: ListSplitter | undefined;
    const receive = (code: number): Receive => {
      let bytes = 0;
      chunks = [];
      const ofList = receiverOf(request, code);
      const take = ofList ?? ((chunk: Buffer) => chunks.push(chunk));
      items =
        ofList &&
        new ListSplitter(() => {
          bytes = 0;
        });
      return (chunk) => {
        try {
          bytes += chunk.length;
          if (bytes > MAX_BYTES) throw tooLarge();
          take(chunk);
          items?.push(chunk);
        } catch (error) {
          cancellation.cancel(error as Error);
        }
      };
    };
    const reply = await send({ ...request, receive, receivesAll: true }, cancellation);
    if (reply.stream) return { ...reply, stream: withBoundedLines(reply.stream) };
    if (reply.code === 200 && items && valueAt(items.end(), ["items"]) === undefined) throw noApiServer();
    return { ...reply, text: Buffer.concat(chunks).toString() };
  };
}
