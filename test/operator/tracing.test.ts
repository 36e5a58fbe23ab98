import { once } from "node:events";
import http from "node:http";
import { join, resolve } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { bundleUnit } from "../../cli/deploy/bundle/bundle.js";
import { unitsOf } from "../../cli/deploy/units.js";
import { loadProject } from "../../generator/project/project.js";
import { freePort } from "../../tooling/control-plane/control-plane.js";
import { freshNamespace, podEnvironment } from "../support/cluster.js";
import { scratch } from "../support/files.js";
import { Widget } from "../support/kinds.js";
import { startNode } from "../support/processes.js";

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

async function start(collectorPort) {
  const { client, endpoint, namespace } = await freshNamespace();
  await client.create(Widget, { metadata: { name: "a" } });
  await client.create(Widget, { metadata: { name: "b" }, spec: { text: "not yet" } });
  const port = await freePort();
  const env = {
    ...podEnvironment(endpoint),
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${collectorPort}`,
    OTEL_EXPORTER_OTLP_PROTOCOL: "http/json",
    OTEL_BSP_SCHEDULE_DELAY: "50",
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

test("a run's span holds its requests and the user's spans, its logs name the trace, and its line and metrics tell of it", async () => {
  const batches = [];
  const collector = http.createServer(async (request, response) => {
    batches.push(...JSON.parse((await request.toArray()).join("")).resourceSpans);
    response.end("{}");
  });
  await once(collector.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void collector.close().closeAllConnections());
  const { namespace, port, lines } = await start(collector.address().port);

  const { traceID } = lines("Working").find(({ name }) => name === "a");
  const spans = () =>
    batches
      .flatMap(({ scopeSpans }) => scopeSpans.flatMap((it) => it.spans))
      .filter(({ traceId }) => traceId === traceID);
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
