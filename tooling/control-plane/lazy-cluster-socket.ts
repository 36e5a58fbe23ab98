// Lets a test worker ask the process of the global setup for something that is made on first use.
// The answer holds credentials, so it goes only to a caller that knows the secret in the address.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";
import { text } from "node:stream/consumers";
import { explainError } from "../../runtime/core/errors.js";

type Reply = { readonly answer: string } | { readonly failure: string };

export async function openLazyClusterSocket(
  answer: () => Promise<string>,
): Promise<{ address: string; close(): void }> {
  const secret = randomBytes(24).toString("hex");
  const replyTo = async (given: string): Promise<Reply> => {
    try {
      return given === secret ? { answer: await answer() } : { failure: "The secret is wrong." };
    } catch (error) {
      return { failure: explainError(error) };
    }
  };
  const server = createServer((socket) => {
    socket.on("error", () => undefined);
    socket.once("data", (given) => void replyTo(given.toString()).then((reply) => socket.end(JSON.stringify(reply))));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { address: `${(server.address() as AddressInfo).port} ${secret}`, close: () => server.close() };
}

export async function requestCluster(address: string): Promise<string> {
  const [port, secret = ""] = address.split(" ");
  const socket = connect(Number(port), "127.0.0.1");
  socket.write(secret);
  const reply = JSON.parse(await text(socket)) as Reply;
  if ("failure" in reply) throw new Error(`The test cluster did not start: ${reply.failure}`);
  return reply.answer;
}
