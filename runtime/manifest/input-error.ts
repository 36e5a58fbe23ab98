/** A fault in what the user gave. Its message names the place and the fix, so it is shown without a stack. */
export class InputError extends Error {
  override readonly name = "InputError";
}

/** A value for an error message, cut short. */
export function show(value: unknown): string {
  const text = value === undefined ? "missing" : JSON.stringify(value);
  return text.length > 120 ? `${text.slice(0, 117)}...` : text;
}
