import { once } from "node:events";
import https from "node:https";
import tls from "node:tls";
import { defineAdmission } from "kubewright/webhooks";
import { expect, onTestFinished, test } from "vitest";
import { deferred } from "../../runtime/core/async.js";
import { loggerFrom } from "../../runtime/core/logger.js";
import { issueAuthority, issueLeaf } from "../../runtime/core/x509/issue.js";
import { PrometheusMetrics } from "../../runtime/operator/prometheus.js";
import { definitionsOf } from "../../runtime/webhooks/definitions.js";
import { routesOf } from "../../runtime/webhooks/routes.js";
import { WebhookServer } from "../../runtime/webhooks/server.js";
import { Widget } from "../support/kinds.js";

const validity = { nowMs: Date.now(), lifetimeMs: 3_600_000 };
const authority = issueAuthority(validity);
const PATH = "/validate/widget?timeout=10s";
const review = (spec) => JSON.stringify({ request: { uid: "1", operation: "CREATE", object: new Widget({ spec }) } });

async function serve(validate = () => undefined, sendTimeoutMs = undefined) {
  const lines = [];
  const logger = loggerFrom((_, message) => lines.push(message));
  const metrics = new PrometheusMetrics();
  const routes = routesOf(definitionsOf([defineAdmission(Widget, { validate })]), { logger, checksIdempotence: false });
  const server = new WebhookServer(routes, metrics, sendTimeoutMs);
  server.useCertificate(issueLeaf(authority, ["127.0.0.1"], validity));
  const address = { host: "127.0.0.1", port: await server.listen(0, "127.0.0.1"), ca: authority.cert };
  onTestFinished(() => server.halt());
  const agent = new https.Agent({ keepAlive: true });
  const post = async (body, path = PATH) => {
    const [reply] = await once(https.request({ ...address, agent, path, method: "POST" }).end(body), "response");
    return { code: reply.statusCode, connection: reply.headers.connection, text: (await reply.toArray()).join("") };
  };
  /** Sends the start of a request, and gives all that comes back until the server hangs up. */
  const begin = (headers, ...parts) => {
    const socket = tls.connect(address).on("error", () => undefined);
    for (const part of [`POST ${PATH} HTTP/1.1\r\nhost: a\r\n${headers}\r\n\r\n`, ...parts]) socket.write(part);
    const chunks = [];
    socket.on("data", (chunk) => chunks.push(chunk));
    return new Promise((resolve) => socket.on("close", () => resolve(chunks.join(""))));
  };
  return { server, metrics, lines, post, begin };
}

test.each([
  ["bad JSON", '{"password": hunter2', "The body is not JSON."],
  ["another document", "[]", "This is not an AdmissionReview."],
  ["another version", review({}).replace("/v1", "/v2"), /^This webhook takes a test.kubewright.dev\/v1 Widget/],
])("%s gets a 400 that does not quote it", async (_, body, text) => {
  const { post, lines } = await serve();
  const reply = await post(body);
  expect(reply.code).toBe(400);
  expect(reply.text).toMatch(text);
  expect(lines).toEqual([]);
});

test("a body of 19 MB is served, and one past the cap is refused before it is sent", async () => {
  const { post, begin } = await serve();
  expect((await post(review({ text: "<".repeat(3e6), size: 2 ** 60 }).replaceAll("<", "\\u003c"))).text).toContain(
    '"allowed":true',
  );
  expect(await begin(`content-length: ${33 * 2 ** 20}`)).toMatch(/^HTTP\/1.1 413[^]*32 MiB/);
});

test("a chunked body is cut off at the cap", async () => {
  const { begin, metrics } = await serve();
  await begin("transfer-encoding: chunked", `${(40 * 2 ** 20).toString(16)}\r\n`, Buffer.alloc(33 * 2 ** 20));
  expect(await metrics.render()).toContain('requests_total{webhook="/validate/widget",code="413"} 1');
});

test("a slow sender is dropped, while others are answered", async () => {
  const { post, begin, metrics } = await serve(undefined, 1000);
  const slow = begin("content-length: 100", "{");
  expect((await post(review({}))).code).toBe(200);
  expect(await slow).toMatch(/^HTTP\/1.1 408/);
  await expect
    .poll(() => metrics.render())
    .toContain('controller_runtime_webhook_requests_in_flight{webhook="/validate/widget"} 0');
});

test("it counts requests by path and code, and never by a path that it lacks", async () => {
  const { post, metrics } = await serve(({ spec }) => spec.text.length);
  await Promise.all([post(review({ text: "" })), post(review({})), post("", "/other")]);
  const text = await metrics.render();
  expect(text).toContain('controller_runtime_webhook_requests_total{webhook="/validate/widget",code="200"} 1');
  expect(text).toContain('controller_runtime_webhook_requests_total{webhook="/validate/widget",code="500"} 1');
  expect(text).toContain('controller_runtime_webhook_latency_seconds_count{webhook="/validate/widget"} 2');
  expect(text).not.toContain("/other");
});

test("while it drains it answers and ends each connection, and it closes after the last answer", async () => {
  const [arrived, released] = [deferred(), deferred()];
  const { server, post } = await serve(({ spec }) => spec.text && Promise.all([arrived.resolve(), released.promise]));
  expect((await post(review({}))).connection).toBe("keep-alive");
  server.beginDraining();
  expect(await post(review({}))).toMatchObject({ code: 200, connection: "close" });
  const last = post(review({ text: "slow" }));
  await arrived.promise;
  const closed = server.close();
  released.resolve();
  expect((await last).code).toBe(200);
  await closed;
});
