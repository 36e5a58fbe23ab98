// Reads the standard `OTEL_*` variables. As their specification says, an unknown value gets a warning and is ignored.
import { DiagLogLevel } from "@opentelemetry/api";
import { OTLPTraceExporter as JsonExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { OTLPTraceExporter as ProtobufExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from "@opentelemetry/resources";
import { BasicTracerProvider, BatchSpanProcessor } from "@opentelemetry/sdk-trace-base";
import type { Logger } from "../core/logger.js";
import type { Api } from "./api-copies.js";

type Warn = (problem: string) => void;

/** Where every copy of the API keeps what is registered. It has no method that tells whether a logger is. */
const REGISTERED = Symbol.for("opentelemetry.js.api.1");

/** The known ones of a variable's values, which commas separate. */
function valuesOf(name: string, known: readonly string[], warn: Warn): string[] {
  const values = (process.env[name] ?? "").split(",").map((value) => value.trim().toLowerCase());
  for (const value of values) {
    if (value && !known.includes(value)) warn(`${name} has ${JSON.stringify(value)}. Use ${known.join(" or ")}.`);
  }
  return values.filter((value) => known.includes(value));
}

/** The SDK tells of the values that it ignores only through `diag`. A logger that the user has set there stays. */
function withSdkWarnings<T>({ diag }: Api, warn: Warn, work: () => T): T {
  if ((globalThis as { [REGISTERED]?: { diag?: unknown } })[REGISTERED]?.diag) return work();
  diag.setLogger({ error: warn, warn, info: warn, debug: warn, verbose: warn }, DiagLogLevel.WARN);
  try {
    return work();
  } finally {
    diag.disable();
  }
}

/** Undefined if the variables turn tracing off. */
export function createProvider(name: string, api: Api, logger: Logger): BasicTracerProvider | undefined {
  const warned = new Set<string>();
  const warn: Warn = (problem) => {
    // The SDK reads some variables twice.
    if (!warned.has(problem)) logger.warn("An OpenTelemetry setting is ignored", { problem });
    warned.add(problem);
  };
  if (valuesOf("OTEL_SDK_DISABLED", ["true", "false"], warn).includes("true")) return undefined;
  if (valuesOf("OTEL_TRACES_EXPORTER", ["otlp", "none"], warn).includes("none")) return undefined;
  const [protocol] = ["OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL"].flatMap((variable) =>
    valuesOf(variable, ["http/protobuf", "http/json"], warn),
  );
  return withSdkWarnings(api, warn, () => {
    const named = defaultResource().merge(resourceFromAttributes({ "service.name": name }));
    return new BasicTracerProvider({
      resource: named.merge(detectResources({ detectors: [envDetector] })),
      spanProcessors: [new BatchSpanProcessor(protocol === "http/json" ? new JsonExporter() : new ProtobufExporter())],
    });
  });
}
