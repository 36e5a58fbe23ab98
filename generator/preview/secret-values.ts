import type { HttpReply, HttpRequest } from "../../runtime/client/transport.js";
import { isObject } from "../../runtime/core/json.js";

export const HIDDEN = "(hidden)";
/** A shorter value would be found in too much other text. A Secret's own fields are hidden at any length. */
const MIN_LENGTH = 4;

function parsed(text: string | undefined): unknown {
  try {
    return JSON.parse(text ?? "");
  } catch {
    return undefined;
  }
}

/** The values of the Secrets that a run has read or written, so that they can be hidden wherever its code has put them. */
export class SecretValues {
  readonly #values: Set<string>;

  /** `inherited` is what `setup` read. */
  constructor(inherited?: SecretValues) {
    this.#values = new Set(inherited && inherited.#values);
  }

  noteExchange(request: HttpRequest, reply: HttpReply): void {
    if (!/^\/api\/v1\/(namespaces\/[^/]+\/)?secrets\b/.test(request.path)) return;
    const bodies = [parsed(request.body), parsed(reply.text)];
    for (const secret of bodies.flatMap((body) =>
      isObject(body) && Array.isArray(body.items) ? (body.items as unknown[]) : body,
    )) {
      const { data, stringData } = isObject(secret) ? secret : {};
      const texts = (map: unknown): string[] =>
        isObject(map) ? Object.values(map).filter((it) => typeof it === "string") : [];
      for (const text of [...texts(data).map((it) => Buffer.from(it, "base64").toString()), ...texts(stringData)]) {
        this.#add(text);
      }
    }
  }

  /** A copy of any JSON value. */
  hiddenIn<T>(value: T): T {
    if (this.#values.size === 0) return value;
    const longestFirst = [...this.#values].sort((a, b) => b.length - a.length);
    const inText = (whole: string): string => longestFirst.reduce((text, it) => text.replaceAll(it, HIDDEN), whole);
    const hide = (item: unknown): unknown => {
      if (typeof item === "string") return inText(item);
      if (typeof item === "number") return this.#values.has(String(item)) ? HIDDEN : item;
      if (Array.isArray(item)) return item.map(hide);
      return isObject(item)
        ? Object.fromEntries(Object.entries(item).map(([key, it]) => [inText(key), hide(it)]))
        : item;
    };
    return hide(value) as T;
  }

  #add(text: string): void {
    if (text.length < MIN_LENGTH) return;
    const query = new URLSearchParams({ v: text });
    // Read back, it has no lone surrogate, on which the other two encoders throw.
    const whole = query.get("v") ?? text;
    const inUrls = [query.toString().slice("v=".length), encodeURIComponent(whole), encodeURI(whole)];
    const forms = [text, text.trim(), Buffer.from(text).toString("base64"), JSON.stringify(text).slice(1, -1)];
    for (const form of [...forms, ...inUrls]) if (form.length >= MIN_LENGTH) this.#values.add(form);
  }
}
