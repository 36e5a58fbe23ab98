import { StringDecoder } from "node:string_decoder";
import { TerminalError } from "../core/errors.js";

const DEFAULT_LIMIT_BYTES = 2 ** 20;

export function outputLimit(limitBytes: number = DEFAULT_LIMIT_BYTES): number {
  if (Number.isSafeInteger(limitBytes) && limitBytes > 0) return limitBytes;
  throw new TerminalError(`limitBytes is ${limitBytes}. Give a whole number from 1.`);
}

/** The start of what a container printed. The rest is dropped as it arrives. */
export class CappedOutput {
  readonly #chunks: Buffer[] = [];
  #roomBytes: number;
  #isCut = false;

  constructor(limitBytes: number) {
    this.#roomBytes = limitBytes;
  }

  get isCut(): boolean {
    return this.#isCut;
  }

  /** A character that the cap splits is left out. */
  get text(): string {
    const bytes = Buffer.concat(this.#chunks);
    return this.#isCut ? new StringDecoder().write(bytes) : bytes.toString();
  }

  push(chunk: Buffer): void {
    const kept = chunk.subarray(0, this.#roomBytes);
    if (kept.length > 0) this.#chunks.push(kept);
    this.#roomBytes -= kept.length;
    this.#isCut ||= kept.length < chunk.length;
  }
}
