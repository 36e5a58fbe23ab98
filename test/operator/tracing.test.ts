import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import { join, resolve } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { writeAppFolder } from "../../cli/deploy/bundle/app-folder.js";
import { bundleUnit } from "../../cli/deploy/bundle/bundle.js";
import { unitsOf } from "../../cli/deploy/units.js";
import { loadProject } from "../../generator/project/project.js";
import { freePort } from "../../tooling/control-plane/control-plane.js";
import { freshNamespace, podEnvironment } from "../support/cluster.js";
import { CLI, scratch } from "../support/files.js";
import { Widget } from "../support/kinds.js";
import { startNode } from "../support/processes.js";
import { serve } from "../support/servers.js";

const project = await loadProject(
  scratch({
    "kubewright.config.ts": 'export default { name: "shop" };',
    "src/controllers/widget.ts": `import { trace } from "@opentelemetry/api";
      import { defineController } from "kubewright";
      import { Widget } from ${JSON.stringify(resolve("test/support/kinds.ts"))};
      export default defineController(Widget, { readyCondition: "Ready", reconcile({ spec }, ctx) {
        trace.getTracer("mine").startSpan("my work").end();
        ctx.log.info("Working");
        if (spec.text) ctx.notReady("Waiting", spec.text);
      } });`,
  }),
);
const bundleWith = (tracing) => bundleUnit({ ...project, config: { ...project.config, tracing } }, unitsOf(project)[0]);

const sendingTo = (port) => ({
  OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${port}`,
  OTEL_EXPORTER_OTLP_PROTOCOL: "http/json",
  OTEL_BSP_SCHEDULE_DELAY: "50",
});

async function start(collectorPort) {
  const { client, endpoint, namespace } = await freshNamespace();
  await client.create(Widget, { metadata: { name: "a" } });
  await client.create(Widget, { metadata: { name: "b" }, spec: { text: "not yet" } });
  const port = await freePort();
  const env = {
    ...podEnvironment(endpoint),
    ...sendingTo(collectorPort),
  };
  const flags = ["--namespaces", namespace, "--port", `${port}`, "--host", "127.0.0.1", "--log-level", "debug"];
  const operator = startNode([join(scratch(Object.fromEntries(await bundleWith(true))), "operator.mjs"), ...flags], {
    env,
  });
  await operator.prints(/"Ran"[^]*"Ran"/);
  const lines = (message) =>
    operator.output
      .trim()
      .split("\n")
      .map(JSON.parse)
      .filter(({ msg }) => msg === message);
  return { operator, namespace, port, lines };
}

async function collect() {
  const batches = [];
  const collector = http.createServer(async (request, response) => {
    batches.push(...JSON.parse((await request.toArray()).join("")).resourceSpans);
    response.end("{}");
  });
  await once(collector.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void collector.close().closeAllConnections());
  const allSpans = () => batches.flatMap(({ scopeSpans }) => scopeSpans.flatMap((it) => it.spans));
  return { batches, allSpans, collectorPort: collector.address().port };
}

test("a run's span holds its requests and the user's spans, its logs name the trace, and its line and metrics tell of it", async () => {
  const { batches, allSpans, collectorPort } = await collect();
  const { namespace, port, lines } = await start(collectorPort);

  const { traceID } = lines("Working").find(({ name }) => name === "a");
  const spans = () => allSpans().filter(({ traceId }) => traceId === traceID);
  await expect
    .poll(() =>
      spans()
        .map(({ name }) => name)
        .sort(),
    )
    .toEqual(["PATCH", "my work", "run widget"]);
  const run = spans().find(({ name }) => name === "run widget");
  for (const span of spans().filter((it) => it !== run)) expect(span.parentSpanId, span.name).toBe(run.spanId);
  expect(batches[0].resource.attributes).toContainEqual({ key: "service.name", value: { stringValue: "shop" } });

  expect(lines("Ran").find(({ object }) => object === `Widget ${namespace}/b`)).toMatchObject({
    level: "debug",
    why: "started",
    wrote: "status",
    result: "not ready: not yet",
  });
  const metrics = await (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
  expect(metrics.match(/^kubewright_resources.*/gm)).toEqual([
    'kubewright_resources{controller="widget",ready="True"} 1',
    'kubewright_resources{controller="widget",ready="False"} 1',
    'kubewright_resources{controller="widget",ready="Unknown"} 0',
    'kubewright_resources_slowed{controller="widget"} 0',
  ]);
});

/** Each gives Node's arguments. */
const WAYS_TO_RUN = {
  "an image": async (it) => [join(scratch(Object.fromEntries(await bundleUnit(it, unitsOf(it)[0]))), "operator.mjs")],
  "the Dockerfile": async (it) => {
    const folder = scratch();
    await writeAppFolder(it, folder);
    return [join(folder, "operator.mjs")];
  },
  "kubewright run": () => [CLI, "run"],
};

test.each([
  ...Object.keys(WAYS_TO_RUN).map((way) => ["opentelemetry-api-newer", way]),
  ["opentelemetry-api-older", "an image"],
  ["@opentelemetry/api", "the Dockerfile"],
])("the user's spans nest under the run's when the project has its own %s, in %s", async (installed, way) => {
  const root = scratch({
    "kubewright.config.ts": 'export default { name: "shop", tracing: true };',
    "src/controllers/widget.ts": `import { trace } from "@opentelemetry/api";
      import { defineController } from "kubewright";
      import { Widget } from ${JSON.stringify(resolve("test/support/kinds.ts"))};
      const early = trace.getTracer("mine");
      export default defineController(Widget, { reconcile() {
        early.startSpan("early tracer").end();
        trace.getTracer("mine").startSpan("late tracer").end();
      } });`,
  });
  fs.cpSync(join("node_modules", installed), join(root, "node_modules/@opentelemetry/api"), { recursive: true });
  const { allSpans, collectorPort } = await collect();
  const { client, endpoint, namespace } = await freshNamespace();
  await client.create(Widget, { metadata: { name: "a" } });
  const flags = ["--namespaces", namespace, "--port", "0", "--host", "127.0.0.1"];
  startNode([...(await WAYS_TO_RUN[way](await loadProject(root))), ...flags], {
    cwd: root,
    env: { ...podEnvironment(endpoint), ...sendingTo(collectorPort) },
  });
  const run = () => allSpans().find(({ name }) => name === "run widget");
  await expect.poll(run).toBeDefined();
  const children = allSpans().filter(({ parentSpanId }) => parentSpanId === run().spanId);
  expect(children.map(({ name }) => name)).toEqual(["early tracer", "late tracer"]);
});

/** What a process prints that makes one span with these settings. */
async function traceOnce(env) {
  const script = `import { startTracing } from "./dist/runtime/tracing/start.js";
    const logger = { warn: (message, fields) => console.log(message, JSON.stringify(fields)) };
    const { traced, stop } = startTracing("shop", logger);
    await traced("one", {}, async () => undefined, () => undefined);
    await new Promise((resolve) => process.stdin.on("end", resolve).resume());
    await stop();`;
  const { requests, url } = await serve((_, response) => response.end());
  const node = startNode(["--input-type=module", "-e", script], {
    env: { OTEL_EXPORTER_OTLP_ENDPOINT: url, OTEL_BSP_SCHEDULE_DELAY: "1", ...env },
  });
  await expect.poll(() => requests.length > 0 || node.child.exitCode !== null).toBe(true);
  node.child.stdin.end();
  expect(await node.exited, node.output).toBe(0);
  return { output: node.output, type: requests[0].headers["content-type"] };
}

test.each([
  ["OTEL_TRACES_EXPORTER", "zipkin"],
  ["OTEL_TRACES_EXPORTER", "console,otlp"],
  ["OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"],
  ["OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "grpc"],
  ["OTEL_EXPORTER_OTLP_COMPRESSION", "zstd"],
  ["OTEL_EXPORTER_OTLP_TIMEOUT", "5s"],
  ["OTEL_TRACES_SAMPLER", "sometimes"],
  ["OTEL_BSP_MAX_QUEUE_SIZE", "many"],
  ["OTEL_SDK_DISABLED", "yes"],
])("%s=%s gets a warning, and spans are sent as by default", async (name, value) => {
  const { output, type } = await traceOnce({ [name]: value });
  expect(output).toMatch(new RegExp(`^An OpenTelemetry setting is ignored .*${name}`));
  expect(type).toBe("application/x-protobuf");
});

test("a setting's case and spaces do not count", async () => {
  const env = { OTEL_TRACES_EXPORTER: "OTLP", OTEL_EXPORTER_OTLP_PROTOCOL: " HTTP/JSON " };
  expect(await traceOnce(env)).toEqual({ output: "", type: "application/json" });
});

test("a collector that never answers holds up neither runs nor the exit", async () => {
  const collector = http.createServer(() => undefined);
  await once(collector.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void collector.close().closeAllConnections());
  const { operator } = await start(collector.address().port);
  operator.child.kill("SIGTERM");
  expect(await operator.exited).toBe(0);
});

test("with tracing off, the image holds no exporter", async () => {
  const { sources } = JSON.parse((await bundleWith(false)).get("operator-main.mjs.map"));
  expect(sources.filter((it) => /opentelemetry\/(?!api\/)|runtime\/tracing/.test(it))).toEqual([]);
});

test("a request within a webhook's span carries a traceparent", async () => {
  const script = `import { startTracing } from "./dist/runtime/tracing/start.js";
    import { routesOf } from "./dist/runtime/webhooks/routes.js";
    import { definitionsOf } from "./dist/runtime/webhooks/definitions.js";
    import { defineAdmission } from "kubewright/webhooks";
    import { Pod } from "kubewright/kinds";
    const { traced, sending } = startTracing("shop", console);
    const send = sending(async ({ headers }) => console.log(headers.traceparent) ?? { code: 200 });
    const webhook = defineAdmission(Pod, { validate: () => send({ method: "GET", path: "/", headers: {} }) });
    const route = routesOf(definitionsOf([webhook]), { logger: console, traced }).get("/validate/pod");
    await route(JSON.stringify({ request: { uid: "1", object: new Pod({}) } }));
    process.exit();`;
  const node = startNode(["--input-type=module", "-e", script], {
    env: { OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${await freePort()}` },
  });
  await node.exited;
  expect(node.output).toMatch(/^00-[0-9a-f]{32}-[0-9a-f]{16}-01\n$/);
});
