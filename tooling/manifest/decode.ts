import { FileError } from "./input-error.js";

function encodingOf([first, second]: Uint8Array): string {
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return "utf-16le";
  if ((first === 0xfe && second === 0xff) || (first === 0 && second !== 0)) return "utf-16be";
  return "utf-8";
}

/** The text of a UTF-8 or UTF-16 file, without byte order marks. */
export function decode(bytes: Uint8Array, file: string): string {
  const encoding = encodingOf(bytes);
  try {
    const text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
    // Files joined with `cat` keep a mark each.
    return text.includes("\uFEFF") ? text.replace(/^\uFEFF+/gm, "") : text;
  } catch {
    const lossy = new TextDecoder(encoding).decode(bytes);
    const line = lossy.slice(0, lossy.indexOf("\uFFFD")).split("\n").length;
    throw new FileError(file, line, `not valid ${encoding.toUpperCase()}. Save the file as UTF-8.`);
  }
}
