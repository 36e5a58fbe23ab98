// OpenTelemetry, set up as the standard `OTEL_*` variables say. Only a project with `tracing: true` loads this.
import { context, propagation, type Span, SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import { setGlobalErrorHandler } from "@opentelemetry/core";
import type { Send } from "../client/transport/transport.js";
import { settlesWithin } from "../core/clock.js";
import { messageOf } from "../core/errors.js";
import { type Logger, loggerFrom } from "../core/logger.js";
import type { Traced } from "../core/spans.js";
import type { Tracing } from "../operator/tracing.js";
import { apiCopies, type ProjectApi, register } from "./api-copies.js";
import { createProvider } from "./provider.js";

/** A collector that is down must not hold up a shutdown. */
const FLUSH_MS = 1000;
const WARN_EVERY_MS = 60_000;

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
export function startTracing(name: string, logger: Logger, projectApi?: ProjectApi): Tracing {
  const copies = apiCopies(projectApi);
  const provider = createProvider(name, copies[0], logger);
  if (provider) {
    if (register(copies, provider)) warnOfLostSpans(logger);
    else logger.warn("Other code has set up OpenTelemetry already, so the operator's own exporter is not used");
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
    tracedCall: (spanName, attributes, work, failureOf) =>
      within(tracer.startSpan(spanName, { kind: SpanKind.CLIENT, attributes }), work, failureOf),
    sending,
    logging: (plain) =>
      loggerFrom((level, message, fields) => {
        const traceID = trace.getActiveSpan()?.spanContext().traceId;
        plain[level](message, traceID ? { ...fields, traceID } : fields);
      }),
    async stop() {
      if (provider) {
        await settlesWithin(
          provider.shutdown().catch(() => undefined),
          FLUSH_MS,
        );
      }
    },
  };
}
