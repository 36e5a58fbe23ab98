import { printable } from "../runtime/core/log-format.js";
import type { Line } from "./preview/report.js";

const ERASE_LINE = "\r\u001b[2K";
const COLOURS = { good: "32", warning: "33", danger: "1;31" };
/** A short run shows no progress at all. */
const PROGRESS_AFTER_MS = 300;

type Write = (text: string, onWritten?: () => void) => void;

const clean = (text: string): string => text.split("\n").map(printable).join("\n");

/** Messages go to standard error, which leaves standard output to what a command produces. */
export class Terminal {
  readonly #startedMs = performance.now();
  // A preview replaces these, to drop what the user's code prints.
  readonly #stdout: Write = process.stdout.write.bind(process.stdout);
  readonly #stderr: Write = process.stderr.write.bind(process.stderr);
  #progressShown = false;

  progress(message: string): void {
    if (!process.stderr.isTTY || performance.now() - this.#startedMs < PROGRESS_AFTER_MS) return;
    this.#stderr(ERASE_LINE + printable(message).slice(0, (process.stderr.columns || 80) - 1));
    this.#progressShown = true;
  }

  /** For people, where standard output is for a program. */
  note(message: string): void {
    this.#write(this.#stderr, message);
  }

  warn(message: string): void {
    this.#write(this.#stderr, `warning: ${message}`);
  }

  error(message: string): void {
    this.#write(this.#stderr, `error: ${message}`);
  }

  print(message: string): void {
    this.#write(this.#stdout, message);
  }

  /** In colour only on a terminal, and not under NO_COLOR. */
  printLines(lines: readonly Line[]): void {
    const hasColour = process.stdout.isTTY && process.stdout.hasColors();
    const painted = ({ text, tone }: Line): string =>
      hasColour && tone !== "plain" ? `\u001b[${COLOURS[tone]}m${printable(text)}\u001b[0m` : printable(text);
    this.clearProgress();
    this.#stdout(`${lines.map(painted).join("\n")}\n`);
  }

  /** Keeps what the user's modules print while they load out of output that a program reads. */
  divertConsole(): void {
    globalThis.console = new console.Console(process.stderr);
  }

  whenFlushed(next: () => void): void {
    this.#stdout("", next);
  }

  clearProgress(): void {
    if (this.#progressShown) this.#stderr(ERASE_LINE);
    this.#progressShown = false;
  }

  #write(write: Write, text: string): void {
    this.clearProgress();
    write(`${clean(text)}\n`);
  }
}

export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? "" : "s"}`;
}
