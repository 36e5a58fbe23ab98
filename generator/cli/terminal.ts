import { printable } from "../../runtime/core/log-format.js";
import type { Line } from "../preview/report.js";

const ERASE_LINE = "\r\u001b[2K";
const COLOURS = { good: "32", warning: "33", danger: "1;31" };
/** A short run shows no progress at all. */
const PROGRESS_AFTER_MS = 300;

const clean = (text: string): string => text.split("\n").map(printable).join("\n");

/** Messages go to standard error, which leaves standard output to what a command produces. */
export class Terminal {
  readonly #startedMs = performance.now();
  #progressShown = false;

  progress(message: string): void {
    if (!process.stderr.isTTY || performance.now() - this.#startedMs < PROGRESS_AFTER_MS) return;
    process.stderr.write(ERASE_LINE + printable(message).slice(0, (process.stderr.columns || 80) - 1));
    this.#progressShown = true;
  }

  /** For people, where standard output is for a program. */
  note(message: string): void {
    this.#write(process.stderr, message);
  }

  warn(message: string): void {
    this.#write(process.stderr, `warning: ${message}`);
  }

  error(message: string): void {
    this.#write(process.stderr, `error: ${message}`);
  }

  print(message: string): void {
    this.#write(process.stdout, message);
  }

  /** In colour only on a terminal, and not under NO_COLOR. */
  printLines(lines: readonly Line[]): void {
    const hasColour = process.stdout.isTTY && process.stdout.hasColors();
    const painted = ({ text, tone }: Line): string =>
      hasColour && tone !== "plain" ? `\u001b[${COLOURS[tone]}m${printable(text)}\u001b[0m` : printable(text);
    this.clearProgress();
    process.stdout.write(`${lines.map(painted).join("\n")}\n`);
  }

  clearProgress(): void {
    if (this.#progressShown) process.stderr.write(ERASE_LINE);
    this.#progressShown = false;
  }

  #write(stream: NodeJS.WriteStream, text: string): void {
    this.clearProgress();
    stream.write(`${clean(text)}\n`);
  }
}

export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? "" : "s"}`;
}
