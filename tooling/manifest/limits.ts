import { FileError } from "./input-error.js";

export const MAX_FILE_BYTES = 64 * 1024 * 1024;
export const MAX_NESTING = 256;
/** Aliases may not expand a file beyond this many values, or beyond the size limit in text. */
export const MAX_VALUES = 2_000_000;

interface Extent {
  values: number;
  characters: number;
  depth: number;
}

export function tooLarge(file: string): FileError {
  return new FileError(
    file,
    undefined,
    `larger than the limit of ${MAX_FILE_BYTES / 2 ** 20} MiB. Split it into several files.`,
  );
}

export function tooDeep(file: string, line?: number): FileError {
  return new FileError(file, line, `nested deeper than the limit of ${MAX_NESTING} levels. Flatten it.`);
}

/** Measures what aliases would expand to without expanding them, so that a bomb is refused at once. */
export function assertWithinLimits(documents: unknown, file: string): void {
  const measured = new Map<object, Extent>();
  const measure = (value: unknown, level: number): Extent => {
    if (typeof value !== "object" || value === null) {
      return { values: 1, characters: typeof value === "string" ? value.length : 0, depth: 0 };
    }
    let extent = measured.get(value);
    // An alias inside its own anchor ends here too.
    if (level + (extent?.depth ?? 0) > MAX_NESTING + 1) throw tooDeep(file);
    if (extent) return extent;
    extent = { values: 1, characters: 0, depth: 1 };
    for (const [key, item] of Object.entries(value)) {
      const inner = measure(item, level + 1);
      extent.values += inner.values;
      extent.characters += inner.characters + key.length;
      extent.depth = Math.max(extent.depth, inner.depth + 1);
    }
    if (extent.values > MAX_VALUES || extent.characters > MAX_FILE_BYTES) {
      const limit = `${MAX_VALUES.toLocaleString("en")} values or ${MAX_FILE_BYTES / 2 ** 20} MiB`;
      throw new FileError(file, undefined, `expands to more than ${limit}. Split the file, or nest its aliases less.`);
    }
    measured.set(value, extent);
    return extent;
  };
  measure(documents, 0);
}
