import type { IncomingMessage } from "node:http";

/** Go writes `<` as six characters, so an object of 3 MB can arrive as 19. */
export const MAX_BODY_BYTES = 32 * 2 ** 20;
/** A body up to this size is always read, whatever the large ones hold. */
const SMALL_BODY_BYTES = 2 ** 20;
const MAX_HELD_BYTES = 4 * MAX_BODY_BYTES;

export type Body =
  { readonly was: "read"; readonly text: string } | { readonly was: "too large" | "crowded out" | "cut off" };

/** Reads the bodies of one server's requests, and bounds what they hold together. */
export class Bodies {
  #heldBytes = 0;

  read(request: IncomingMessage): Promise<Body> {
    if (Number(request.headers["content-length"]) > MAX_BODY_BYTES) return Promise.resolve({ was: "too large" });
    return new Promise((resolve) => {
      const chunks: Buffer[] = [];
      let size = 0;
      const end = (body: Body): void => {
        request.off("data", onData).off("end", onEnd).off("close", onClose);
        this.#heldBytes -= size;
        resolve(body);
      };
      const onData = (chunk: Buffer): void => {
        chunks.push(chunk);
        size += chunk.length;
        this.#heldBytes += chunk.length;
        if (size > MAX_BODY_BYTES) end({ was: "too large" });
        else if (size > SMALL_BODY_BYTES && this.#heldBytes > MAX_HELD_BYTES) end({ was: "crowded out" });
      };
      const onEnd = (): void =>
        end({ was: "read", text: (chunks.length === 1 ? chunks[0] : Buffer.concat(chunks))?.toString() ?? "" });
      const onClose = (): void => end({ was: "cut off" });
      request.on("data", onData).on("end", onEnd).on("close", onClose);
    });
  }
}
