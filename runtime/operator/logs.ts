import { destination, pino } from "pino";
import { messageOf } from "../core/errors.js";
import { formatLine, printable } from "../core/log-format.js";
import { type LogFields, type Logger, loggerFrom, type LogLevel } from "../core/logger.js";
import { isBug } from "../queue/workers.js";

export const LOG_LEVELS: readonly LogLevel[] = ["debug", "info", "warn", "error"];
export type LogFormat = "json" | "text";

/** Only an error's text is logged. Its other properties may hold a request, with its credentials. */
function loggable(value: unknown): unknown {
  if (value instanceof Error) return messageOf(value);
  const object = value as {
    apiVersion?: unknown;
    kind?: unknown;
    metadata?: { name?: unknown; namespace?: unknown };
  } | null;
  if (object?.kind !== "Secret" || object.apiVersion !== "v1")
    return Array.isArray(value) ? value.map(loggable) : value;
  return { kind: "Secret", name: object.metadata?.name, namespace: object.metadata?.namespace };
}

/** A stack helps with a bug, and only buries the message of anything else. */
function stackOf({ error }: LogFields): string | undefined {
  return isBug(error)
    ? (error as Error).stack
        ?.split("\n")
        .filter((line) => /^\s+at /.test(line))
        .join("\n")
    : undefined;
}

/** Logs to standard error: JSON lines, or readable ones on a terminal. */
export function createLogger(
  least: LogLevel = "info",
  format: LogFormat = process.stderr.isTTY ? "text" : "json",
): Logger {
  const options = {
    level: least,
    base: null,
    timestamp: () => `,"ts":"${new Date().toISOString()}"`,
    formatters: { level: (level: string) => ({ level }) },
  };
  const json = format === "json" ? pino(options, destination({ fd: 2, sync: true })) : undefined;
  return loggerFrom((level, message, given) => {
    if (LOG_LEVELS.indexOf(level) < LOG_LEVELS.indexOf(least)) return;
    const fields = Object.fromEntries(
      Object.entries(loggable(given) as LogFields).map(([name, value]) => [name, loggable(value)]),
    );
    const stack = stackOf(given);
    if (json) return json[level]({ ...fields, stack }, message);
    const line = formatLine(message, { ...fields, reconcileID: undefined });
    const frames = stack ? `${stack.split("\n").map(printable).join("\n")}\n` : "";
    process.stderr.write(
      `${new Date().toTimeString().slice(0, 8)} ${level.toUpperCase().padEnd(5)} ${line}\n${frames}`,
    );
  });
}
