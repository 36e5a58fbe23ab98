/** A fault in what the user gave. Its message names the place and the fix, so it is shown without a stack. */
export class InputError extends Error {
  override readonly name = "InputError";
}

/** A fault in the text of a file. */
export class FileError extends InputError {
  readonly line: number | undefined;
  /** The message without its place. */
  readonly reason: string;

  constructor(file: string, line: number | undefined, reason: string) {
    super(`${file}${line === undefined ? "" : `:${line}`}: ${reason}`);
    this.line = line;
    this.reason = reason;
  }
}

/** A value for an error message, cut short. */
export function show(value: unknown): string {
  const text = value === undefined ? "missing" : JSON.stringify(value);
  return text.length > 120 ? `${text.slice(0, 117)}...` : text;
}
