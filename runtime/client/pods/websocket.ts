// `ws` over a socket that has had its handshake. The transport makes that, with its credentials, proxy and fence.
import { createHash } from "node:crypto";
import type { Duplex, Writable } from "node:stream";
import * as ws from "ws";

/** `ws` exports these two, and its types leave them out. */
const { Receiver, Sender } = ws as unknown as {
  Receiver: new (options: { isServer: boolean; maxPayload: number }) => Writable;
  Sender: new (socket: Duplex) => {
    send(data: Buffer, options: { binary: true; fin: true; mask: boolean }, done: () => void): void;
    ping(data: Buffer, mask: boolean): void;
    pong(data: Buffer, mask: boolean): void;
    close(code: number, reason: undefined, mask: boolean): void;
  };
};

/** Kubernetes sends 32 KB at most. */
const MAX_MESSAGE_BYTES = 16 * 2 ** 20;
const NORMAL_CLOSURE = 1000;

export interface WebSocketListener {
  onMessage(data: Buffer): void;
  onClose(): void;
  onError(error: Error): void;
}

export interface WebSocketEnd {
  /** Takes the next bytes from the other end. */
  receive(chunk: Buffer): void;
  /** Resolves once the message has left, or cannot. */
  send(data: Buffer): Promise<void>;
  ping(): void;
  close(): void;
}

/** What a server answers to a handshake with this key. */
export function acceptKeyFor(key: string): string {
  return createHash("sha1").update(`${key}258EAFA5-E914-47DA-95CA-C5AB0DC85B11`).digest("base64");
}

export function webSocketEnd(socket: Duplex, role: "client" | "server", listener: WebSocketListener): WebSocketEnd {
  const mask = role === "client";
  const sender = new Sender(socket);
  const ifOpen = (send: () => void): void => (socket.writable ? send() : undefined);
  const receiver = new Receiver({ isServer: !mask, maxPayload: MAX_MESSAGE_BYTES })
    .on("message", (data: Buffer) => listener.onMessage(data))
    .on("ping", (data: Buffer) => ifOpen(() => sender.pong(data, mask)))
    .on("conclude", () => listener.onClose())
    .on("error", (error) => listener.onError(error));
  return {
    receive: (chunk) => void (receiver.writable && receiver.write(chunk)),
    send: (data) =>
      new Promise((resolve) =>
        socket.writable ? sender.send(data, { binary: true, fin: true, mask }, () => resolve()) : resolve(),
      ),
    ping: () => ifOpen(() => sender.ping(Buffer.alloc(0), mask)),
    close: () => ifOpen(() => sender.close(NORMAL_CLOSURE, undefined, mask)),
  };
}
