import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";
import { FileError } from "./input-error.js";

/** The text of a file. It is UTF-8, unless a byte order mark says otherwise. */
export function decode(bytes: Uint8Array, file: string): string {
  try {
    return new TextDecoder(getBOMEncoding(bytes) ?? "utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new FileError(file, undefined, "not valid UTF-8. Save the file as UTF-8.");
  }
}
