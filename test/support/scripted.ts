import { Readable } from "node:stream";
import { connect } from "./cluster.js";

export const reply = (code, body, headers = {}) =>
  body instanceof Readable ? { code, headers, text: "", stream: body } : { code, headers, text: JSON.stringify(body) };

/** A client with no connection, for exact requests and for faults that a real server cannot be made to show. */
export function scriptedClient(answer, options) {
  const requests = [];
  const send = async (request) => answer(request, requests.push(request) - 1);
  const client = connect({ server: "https://127.0.0.1:1", tls: {}, token: "", namespace: "default" }, options).derive(
    {},
    { send },
  );
  return { client, requests };
}
