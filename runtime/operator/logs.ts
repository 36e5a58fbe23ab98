import { Console } from "node:console";
import { formatLine, loggable, printable } from "../core/log-format.js";
import { type LogFields, type Logger, loggerFrom, type LogLevel } from "../core/logger.js";
import { isBug } from "../queue/workers.js";
import { StackMapper } from "./stacks.js";

export const LOG_LEVELS: readonly LogLevel[] = ["debug", "info", "warn", "error"];
export type LogFormat = "json" | "text";

function withBigInts(_key: string, value: unknown): unknown {
  return typeof value === "bigint" ? String(value) : value;
}

/** Logs to standard error: JSON lines, or readable ones on a terminal. */
export function createLogger(
  least: LogLevel = "info",
  format: LogFormat = process.stderr.isTTY ? "text" : "json",
): Logger {
  // A console ignores a closed pipe, which would otherwise end the process.
  const output = new Console(process.stderr);
  const stacks = new StackMapper();
  return loggerFrom((level, message, given) => {
    if (LOG_LEVELS.indexOf(level) < LOG_LEVELS.indexOf(least)) return;
    const fields = loggable(given) as LogFields;
    // A stack helps with a bug, and only buries the message of anything else.
    const stack = isBug(given.error) ? stacks.frames(given.error as Error) : undefined;
    if (format === "json") {
      const head = { level, ts: new Date().toISOString() };
      return output.log(JSON.stringify({ ...head, ...fields, ...head, stack, msg: message }, withBigInts));
    }
    const line = formatLine(message, { ...fields, reconcileID: undefined });
    const frames = stack ? `${stack.split("\n").map(printable).join("\n")}\n` : "";
    process.stderr.write(
      `${new Date().toTimeString().slice(0, 8)} ${level.toUpperCase().padEnd(5)} ${line}\n${frames}`,
    );
  });
}
