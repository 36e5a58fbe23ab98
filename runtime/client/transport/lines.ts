const NEWLINE = 0x0a;

/** Splits a byte stream into lines. It decodes whole lines only, so a character may span chunks. */
export class LineSplitter {
  #partial: Buffer[] = [];

  /** Whether the stream so far stops inside a line. */
  get midLine(): boolean {
    return this.#partial.length > 0;
  }

  push(chunk: Buffer): string[] {
    const lines: string[] = [];
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
      const line = this.midLine
        ? Buffer.concat([...this.#partial.splice(0), chunk.subarray(start, end)]).toString()
        : chunk.toString("utf8", start, end);
      if (line) lines.push(line);
      start = end + 1;
    }
    if (start < chunk.length) this.#partial.push(chunk.subarray(start));
    return lines;
  }
}
