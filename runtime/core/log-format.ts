import { explainError, isError, messageOf } from "./errors.js";
import type { LogFields } from "./logger.js";

/** Text from a cluster must not move a terminal's cursor or forge a line. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, (control) => (control === "\n" ? "\\n" : "\uFFFD"));
}

const MAX_DEPTH = 8;

/** A value without Secrets' data, and with only the text of errors, whose other properties may hold a request's credentials. */
export function loggable(value: unknown, depth = 0): unknown {
  try {
    return plainCopy(value, depth);
  } catch {
    return "a value that cannot be printed";
  }
}

function plainCopy(value: unknown, depth: number): unknown {
  if (isError(value)) return explainError(value);
  if (typeof value !== "object" || value === null || value instanceof Date) return value;
  if (depth > MAX_DEPTH) return "...";
  if (Array.isArray(value)) return value.map((item) => loggable(item, depth + 1));
  const { apiVersion, kind, metadata } = value as {
    apiVersion?: unknown;
    kind?: unknown;
    metadata?: Record<string, unknown>;
  };
  if (kind === "Secret" && apiVersion === "v1") return { kind, name: metadata?.name, namespace: metadata?.namespace };
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, loggable(item, depth + 1)]));
}

/** A message and its fields on one line, for people. */
export function formatLine(message: string, fields: LogFields): string {
  const pairs = Object.entries(loggable(fields) as LogFields)
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => {
      const text = messageOf(value);
      return `${name}=${/^\S+$/.test(text) ? text : JSON.stringify(text)}`;
    });
  return printable([message, ...pairs].join(" "));
}
