import { messageOf } from "./errors.js";
import type { LogFields } from "./logger.js";

/** Text from a cluster must not move a terminal's cursor or forge a line. */
export function printable(text: string): string {
  return text.replace(/\p{Cc}/gu, (control) => (control === "\n" ? "\\n" : "\uFFFD"));
}

/** A message and its fields on one line, for people. */
export function formatLine(message: string, fields: LogFields): string {
  const pairs = Object.entries(fields)
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => {
      const text = messageOf(value);
      return `${name}=${/^\S+$/.test(text) ? text : JSON.stringify(text)}`;
    });
  return printable([message, ...pairs].join(" "));
}
