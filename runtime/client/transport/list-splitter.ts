// Cuts the JSON of a list into its items as the bytes arrive, so that a page is never held whole.
// It only finds where each item ends. `parseListPart` does the rest.
import { NetworkError } from "./transport.js";

const [QUOTE, BACKSLASH, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('"\\[]{}');
/** Inside the envelope and its one array, `items`. */
const ITEM_DEPTH = 2;
/** Stands in the envelope for an item. */
const PLACEHOLDER = Buffer.from("0");

export class ListSplitter {
  readonly #onItem: (text: string) => void;
  /** All but the items. */
  readonly #envelope: Buffer[] = [];
  /** The earlier chunks of the item that is arriving. */
  #item: Buffer[] = [];
  #depth = 0;
  #inItems = false;
  #inText = false;
  /** 1 if the last chunk ended in a backslash, whose partner starts the next. */
  #skip = 0;

  constructor(onItem: (text: string) => void) {
    this.#onItem = onItem;
  }

  push(chunk: Buffer): void {
    let start = 0;
    let at = this.#skip;
    while (at < chunk.length) {
      if (this.#inText) {
        at = this.#skipText(chunk, at);
        continue;
      }
      const byte = chunk[at];
      at++;
      if (byte === QUOTE) {
        this.#inText = true;
      } else if (byte === OPEN_OBJECT || byte === OPEN_LIST) {
        if (this.#isBetweenItems) {
          this.#envelope.push(Buffer.from(chunk.subarray(start, at - 1)), PLACEHOLDER);
          start = at - 1;
        }
        this.#depth++;
        if (this.#depth === ITEM_DEPTH) this.#inItems = byte === OPEN_LIST;
      } else if (byte === CLOSE_OBJECT || byte === CLOSE_LIST) {
        this.#depth--;
        if (this.#isBetweenItems) {
          this.#endItem(chunk, start, at);
          start = at;
        }
      }
    }
    this.#skip = at - chunk.length;
    if (this.#inItems && this.#depth > ITEM_DEPTH) this.#item.push(chunk.subarray(start));
    else this.#envelope.push(Buffer.from(chunk.subarray(start)));
  }

  /** The list without its items. Throws if it was cut short. */
  end(): unknown {
    return parseListPart(Buffer.concat(this.#envelope).toString());
  }

  get #isBetweenItems(): boolean {
    return this.#inItems && this.#depth === ITEM_DEPTH;
  }

  /** Returns the place after the closing quote, or at or past the end of the chunk. */
  #skipText(chunk: Buffer, from: number): number {
    let at = from;
    while (at < chunk.length && chunk[at] !== QUOTE) at += chunk[at] === BACKSLASH ? 2 : 1;
    if (at >= chunk.length) return at;
    this.#inText = false;
    return at + 1;
  }

  #endItem(chunk: Buffer, start: number, end: number): void {
    const earlier = this.#item;
    if (earlier.length === 0) return this.#onItem(chunk.toString("utf8", start, end));
    this.#item = [];
    this.#onItem(Buffer.concat([...earlier, chunk.subarray(start, end)]).toString());
  }
}

export function parseListPart(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    // The parser's message would quote the text, which may be a Secret.
    throw new NetworkError("other", "the API server's list is not JSON");
  }
}
