import { StringDecoder } from "node:string_decoder";
import { TerminalError } from "../../core/errors.js";

const DEFAULT_LIMIT_BYTES = 2 ** 20;

export function outputLimit(limitBytes: number = DEFAULT_LIMIT_BYTES): number {
  if (Number.isSafeInteger(limitBytes) && limitBytes > 0) return limitBytes;
  throw new TerminalError(`limitBytes is ${limitBytes}. Give a whole number from 1.`);
}

/** The start of what a container printed. The rest is dropped as it arrives. */
export class CappedOutput {
  readonly #chunks: Buffer[] = [];
  readonly #hasDefaultLimit: boolean;
  #roomBytes: number;
  #isCut = false;

  constructor(limitBytes: number | undefined) {
    this.#hasDefaultLimit = limitBytes === undefined;
    this.#roomBytes = outputLimit(limitBytes);
  }

  get isCut(): boolean {
    return this.#isCut;
  }

  get bytes(): Buffer {
    return Buffer.concat(this.#chunks);
  }

  /** A character that the cap splits is left out. */
  get text(): string {
    return this.#isCut ? new StringDecoder().write(this.bytes) : this.bytes.toString();
  }

  /** Whether it is UTF-8, but for a character that the cap splits. */
  get isText(): boolean {
    try {
      new TextDecoder("utf-8", { fatal: true }).decode(this.bytes, { stream: this.#isCut });
      return true;
    } catch {
      return false;
    }
  }

  push(chunk: Buffer): void {
    const kept = chunk.subarray(0, this.#roomBytes);
    if (kept.length > 0) this.#chunks.push(kept);
    this.#roomBytes -= kept.length;
    this.#isCut ||= kept.length < chunk.length;
  }

  /** Only a caller who gave a limit gets output that is cut. */
  assertWithinDefault(what: string): void {
    if (!this.#isCut || !this.#hasDefaultLimit) return;
    throw new TerminalError(`${what} is over 1 MiB. Give limitBytes, to read more or to have it cut.`);
  }
}
