// Proxies on loopback. Whatever host they are asked for, they connect to its port on loopback.
import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import net from "node:net";
import { onTestFinished } from "vitest";

function relay(near, port) {
  const far = net.connect(port, "127.0.0.1");
  for (const socket of [near, far]) socket.on("error", () => undefined).on("close", () => far.destroy());
  near.pipe(far).pipe(near);
}

async function listen(server) {
  const sockets = [];
  server.on("connection", (socket) => sockets.push(socket.on("error", () => undefined)));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return `127.0.0.1:${server.address().port}`;
}

/** It tunnels a CONNECT, and answers any other request itself. */
export async function httpProxy({ status = 200, tls } = {}) {
  const seen = [];
  const note = ({ method, url, headers }) => seen.push({ method, url, login: headers["proxy-authorization"] });
  const server = tls ? https.createServer(tls) : http.createServer();
  server.on("request", (request, response) => {
    note(request);
    response.end(`forwarded to ${request.headers.host}`);
  });
  server.on("connect", (request, near) => {
    note(request);
    near.write(`HTTP/1.1 ${status} Answer\r\n\r\n`);
    if (status === 200) relay(near, Number(request.url.split(":").at(-1)));
  });
  return { seen, address: await listen(server) };
}

/** `seen` has each target's address, as the client encoded it. */
export async function socksProxy({ login, status = 0 } = {}) {
  const seen = [];
  const server = net.createServer(async (near) => {
    const reply = async (...bytes) => {
      near.write(Buffer.from(bytes));
      return (await once(near, "data"))[0];
    };
    await once(near, "data");
    let message = await reply(5, login ? 2 : 0);
    if (login) {
      const given = `${message.subarray(2, 2 + message[1])}:${message.subarray(3 + message[1])}`;
      message = await reply(1, given === login ? 0 : 1);
    }
    seen.push(message.subarray(3, -2));
    near.write(Buffer.from([5, status, 0, 1, 127, 0, 0, 1, 0, 0]));
    if (status === 0) relay(near, message.readUInt16BE(message.length - 2));
  });
  return { seen, address: await listen(server) };
}
