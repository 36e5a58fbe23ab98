import { once } from "node:events";
import fs from "node:fs";
import http2 from "node:http2";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { mustExec, scratch } from "./files.js";

async function issueChain() {
  const cwd = scratch();
  const issue = (name, more) => {
    const key = `-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ${name}.key`;
    return mustExec("openssl", `req -x509 ${key} -subj /CN=${name} -out ${name}.crt ${more}`.split(" "), { cwd });
  };
  const names = "subjectAltName=IP:127.0.0.1,DNS:*.corp.invalid";
  await issue("root", "-days 2");
  await issue("stranger", "-days 2");
  await issue("intermediate", "-CA root.crt -CAkey root.key");
  await issue(
    "server",
    `-CA intermediate.crt -CAkey intermediate.key -addext basicConstraints=CA:FALSE -addext ${names}`,
  );
  const path = (name) => join(cwd, name);
  const read = (name) => fs.readFileSync(path(name), "utf8");
  return { path, read, serving: { key: read("server.key"), cert: read("server.crt") + read("intermediate.crt") } };
}

let chain;

/** `root` signs `intermediate`, which signs `server` for 127.0.0.1 and `*.corp.invalid`. `stranger` signs nothing. */
export function certificates() {
  chain ??= issueChain();
  return chain;
}

/** A TLS server on loopback for this test, which speaks HTTP/2 and HTTP/1.1. */
export async function serveTls(answer = (_, response) => response.end("{}"), options = {}) {
  const pki = await certificates();
  const requests = [];
  const server = http2.createSecureServer({ ...pki.serving, allowHTTP1: true, ...options }, (request, response) => {
    requests.push(request);
    answer(request, response);
  });
  const sockets = [];
  server.on("connection", (socket) => sockets.push(socket));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  const { port } = server.address();
  const url = `https://127.0.0.1:${port}`;
  const endpoint = { server: url, tls: { ca: pki.read("root.crt") }, token: "t", namespace: "ns" };
  return { server, requests, port, url, endpoint, pki };
}
