import { connect } from "node:net";
import { request as forward } from "node:http";
import { serve } from "./servers.js";

/** A proxy that takes every name for loopback, so that a test's servers can go by names that are not local. */
export async function forwardProxy() {
  const tunnels = [];
  const proxy = await serve(({ method, url, headers, body }, response) => {
    const { port, pathname, search } = new URL(url);
    forward({ host: "127.0.0.1", port, path: pathname + search, method, headers, agent: false }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
    )
      .on("error", () => response.destroy())
      .end(body);
  });
  proxy.server.on("connect", ({ url }, socket) => {
    tunnels.push(url);
    const upstream = connect(Number(url.split(":").at(-1)), "127.0.0.1", () => socket.write("HTTP/1.1 200 OK\r\n\r\n"));
    for (const [from, to] of [
      [socket, upstream],
      [upstream, socket],
    ]) {
      from.on("error", () => to.destroy()).pipe(to);
    }
  });
  return { tunnels, requests: proxy.requests, env: { HTTP_PROXY: proxy.url, HTTPS_PROXY: proxy.url } };
}
