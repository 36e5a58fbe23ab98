const encoder = new TextEncoder();

/** The start of `text` that fits in so many characters. No character is split. */
export function cutToCharacters(text: string, limit: number): string {
  return text.length <= limit ? text : [...text.slice(0, 2 * limit)].slice(0, limit).join("");
}

/** The start of `text` that fits in so many bytes of UTF-8. No character is split. */
export function cutToBytes(text: string, limit: number): string {
  return text.length * 3 <= limit ? text : text.slice(0, encoder.encodeInto(text, new Uint8Array(limit)).read);
}
