// OpenTelemetry, set up as the standard `OTEL_*` variables say. Only a project with `tracing: true` loads this.
import { context, propagation, type Span, SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import { setGlobalErrorHandler, W3CTraceContextPropagator } from "@opentelemetry/core";
import { OTLPTraceExporter as JsonExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { OTLPTraceExporter as ProtobufExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from "@opentelemetry/resources";
import { BasicTracerProvider, BatchSpanProcessor, type SpanExporter } from "@opentelemetry/sdk-trace-base";
import type { Send } from "../client/transport/transport.js";
import { settlesWithin } from "../core/clock.js";
import { messageOf } from "../core/errors.js";
import { type Logger, loggerFrom } from "../core/logger.js";
import type { Traced } from "../core/spans.js";
import type { Tracing } from "../operator/tracing.js";

/** A collector that is down must not hold up a shutdown. */
const FLUSH_MS = 1000;
const WARN_EVERY_MS = 60_000;

function exporterFor(env: NodeJS.ProcessEnv): SpanExporter | undefined {
  const exporter = env.OTEL_TRACES_EXPORTER || "otlp";
  if (exporter === "none" || env.OTEL_SDK_DISABLED?.toLowerCase() === "true") return undefined;
  if (exporter !== "otlp") throw new Error(`OTEL_TRACES_EXPORTER is ${JSON.stringify(exporter)}. Use otlp or none.`);
  const protocol = env.OTEL_EXPORTER_OTLP_TRACES_PROTOCOL || env.OTEL_EXPORTER_OTLP_PROTOCOL || "http/protobuf";
  if (protocol === "http/protobuf") return new ProtobufExporter();
  if (protocol === "http/json") return new JsonExporter();
  throw new Error(
    `The OTLP protocol is ${JSON.stringify(protocol)}. Use http/protobuf or http/json, usually on port 4318.`,
  );
}

async function within<T>(span: Span, work: () => Promise<T>, failureOf: (result: T) => unknown): Promise<T> {
  const fail = (error: unknown): void => void span.setStatus({ code: SpanStatusCode.ERROR, message: messageOf(error) });
  try {
    const result = await context.with(trace.setSpan(context.active(), span), work);
    const failure = failureOf(result);
    if (failure !== undefined) fail(failure);
    return result;
  } catch (error) {
    fail(error);
    throw error;
  } finally {
    span.end();
  }
}

function warnOfLostSpans(logger: Logger): void {
  let warnedMs = -Infinity;
  setGlobalErrorHandler((error) => {
    if (performance.now() - warnedMs < WARN_EVERY_MS) return;
    warnedMs = performance.now();
    logger.warn("Spans could not be sent, and were dropped", { error: messageOf(error) });
  });
}

/** It registers itself with the process, which is how the spans of the user's own code find their parents. */
export function startTracing(name: string, logger: Logger): Tracing {
  const exporter = exporterFor(process.env);
  const named = defaultResource().merge(resourceFromAttributes({ "service.name": name }));
  const provider = new BasicTracerProvider({
    resource: named.merge(detectResources({ detectors: [envDetector] })),
    spanProcessors: exporter ? [new BatchSpanProcessor(exporter)] : [],
  });
  if (exporter) {
    context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
    propagation.setGlobalPropagator(new W3CTraceContextPropagator());
    trace.setGlobalTracerProvider(provider);
    warnOfLostSpans(logger);
  }
  const tracer = trace.getTracer("kubewright");

  const traced: Traced = (spanName, attributes, work, failureOf) =>
    within(tracer.startSpan(spanName, { root: true, attributes }), work, failureOf);

  // Watches and Lease renewals belong to no span, and would only be noise.
  const sending =
    (send: Send): Send =>
    (request, cancellation) => {
      if (request.watch || !trace.getActiveSpan()?.isRecording()) return send(request, cancellation);
      // The query is left out, as that of an exec holds its command.
      const attributes = { "http.request.method": request.method, "url.path": request.path.split("?", 1)[0] };
      const span = tracer.startSpan(request.method, { kind: SpanKind.CLIENT, attributes });
      const sendWithParent = async (): ReturnType<Send> => {
        const headers = { ...request.headers };
        propagation.inject(context.active(), headers);
        const reply = await send({ ...request, headers }, cancellation);
        span.setAttribute("http.response.status_code", reply.code);
        return reply;
      };
      return within(span, sendWithParent, ({ code }) => (code >= 400 ? `HTTP ${code}` : undefined));
    };

  return {
    traced,
    sending,
    logging: (plain) =>
      loggerFrom((level, message, fields) => {
        const traceID = trace.getActiveSpan()?.spanContext().traceId;
        plain[level](message, traceID ? { ...fields, traceID } : fields);
      }),
    stop: async () =>
      void (await settlesWithin(
        provider.shutdown().catch(() => undefined),
        FLUSH_MS,
      )),
  };
}
