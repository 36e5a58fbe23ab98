import { printable } from "../../runtime/core/log-format.js";

const ERASE_LINE = "\r\u001b[2K";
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
