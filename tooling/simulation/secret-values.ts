import type { HttpReply, HttpRequest, Send } from "../../runtime/client/transport/transport.js";
import { isObject } from "../../runtime/core/json.js";

export const HIDDEN = "(hidden)";
/** A shorter value would be found in too much other text. A Secret's own fields are hidden at any length. */
const MIN_LENGTH = 4;
/** A value's lines are hidden one by one, since code indents them. Short ones are mostly syntax. */
const MIN_LINE_LENGTH = 8;
/** Where the error of `JSON.parse` quotes a part of its input. */
const JSON_EXCERPT = /(?<=Unexpected token )'.', (?:\.{3})?"(.*?)"(?:\.{3})?(?= is not valid JSON)/gs;

function isOfSecrets({ path, watch }: HttpRequest): boolean {
  return !watch && /^\/api\/v1\/(namespaces\/[^/]+\/)?secrets\b/.test(path);
}

function parsed(text: string | undefined): unknown {
  try {
    return JSON.parse(text ?? "");
  } catch {
    return undefined;
  }
}

function textsIn(map: unknown): string[] {
  return isObject(map) ? Object.values(map).filter((it) => typeof it === "string") : [];
}

function valuesIn(secret: unknown): Buffer[] {
  const { data, stringData } = isObject(secret) ? secret : {};
  return [...textsIn(data).map((it) => Buffer.from(it, "base64")), ...textsIn(stringData).map((it) => Buffer.from(it))];
}

/** The ways in which code is likely to have put a value into other text. */
function formsOf(value: Buffer): string[] {
  if (value.length < MIN_LENGTH) return [];
  // The second is what `atob` gives.
  const decodings = [value.toString(), value.toString("latin1")];
  const asText = decodings.flatMap((text) => [
    text,
    text.trim(),
    JSON.stringify(text).slice(1, -1),
    new URLSearchParams({ v: text }).toString().slice("v=".length),
    encodeURIComponent(text),
    encodeURI(text),
    ...text
      .split("\n")
      .map((line) => line.trim())
      .filter((line) => line.length >= MIN_LINE_LENGTH),
  ]);
  return [...asText, value.toString("base64"), value.toString("hex")].filter((form) => form.length >= MIN_LENGTH);
}

/** The values of the Secrets that a run has read or written, so that they can be hidden wherever its code has put them. */
export class SecretValues {
  readonly #values: Set<string>;

  /** `inherited` is what `setup` read. */
  constructor(inherited?: SecretValues) {
    this.#values = new Set(inherited && inherited.#values);
  }

  /** The same `send`, whose every exchange is noted. */
  listeningTo(send: Send): Send {
    return async (request, cancellation) => {
      // A list of Secrets is taken whole, so that its values are known.
      const reply = await send(isOfSecrets(request) ? { ...request, receive: undefined } : request, cancellation);
      this.noteExchange(request, reply);
      return reply;
    };
  }

  noteExchange(request: HttpRequest, reply: HttpReply): void {
    if (!isOfSecrets(request)) return;
    const bodies = [parsed(request.body), parsed(reply.text)];
    const secrets = bodies.flatMap((body) =>
      isObject(body) && Array.isArray(body.items) ? (body.items as unknown[]) : body,
    );
    for (const secret of secrets) this.note(secret);
  }

  note(secret: unknown): void {
    for (const form of valuesIn(secret).flatMap(formsOf)) this.#values.add(form);
  }

  /** A copy of any JSON value. */
  hiddenIn<T>(value: T): T {
    if (this.#values.size === 0) return value;
    const longestFirst = [...this.#values].sort((a, b) => b.length - a.length);
    const inExcerpt = (quoted: string, excerpt: string): string =>
      longestFirst.some((it) => it.includes(excerpt)) ? HIDDEN : quoted;
    const inText = (whole: string): string =>
      longestFirst.reduce((text, it) => text.replaceAll(it, HIDDEN), whole.replace(JSON_EXCERPT, inExcerpt));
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
}
