import type { RegistryReply } from "./registry-transport.js";

const MAX_REASON_LENGTH = 500;

/** Registries list `errors`. Token services use that, OAuth's fields, or their own. */
interface Complaint {
  readonly errors?: readonly Complaint[];
  readonly code?: unknown;
  readonly message?: unknown;
  readonly detail?: unknown;
  readonly details?: unknown;
  readonly error?: unknown;
  readonly error_description?: unknown;
}

function wordsOf({ errors, code, message, detail, details, error, error_description }: Complaint): string {
  if (errors) return errors.map(wordsOf).join("; ");
  const parts = [message || code, error, error_description, detail, details];
  return [...new Set(parts.filter((part) => typeof part === "string" && part))].join(": ");
}

function reasonIn(text: string): string {
  try {
    return wordsOf(JSON.parse(text) as Complaint);
  } catch {
    // Of a page, or an object store's XML, only the headline is of use.
    if (/^\s*</.test(text)) return /<(?:title|message)>([^<]*)/i.exec(text)?.[1] ?? "";
    return /^\s*[{[]/.test(text) ? "" : text;
  }
}

/** A reply's code and the server's own reason, on one line, without any of `secrets` that it echoes. */
export function describeReply({ code, headers, body, url }: RegistryReply, secrets: readonly string[]): string {
  const challenge = headers.get("www-authenticate") ?? "";
  const said = reasonIn(body.toString()) || (/\berror(?:_description)?="([^"]*)"/.exec(challenge)?.[1] ?? "");
  // The query of a signed URL is a credential too.
  const reason = [...secrets, url.search]
    .filter(Boolean)
    .reduce((text, secret) => text.replaceAll(secret, "[hidden]"), said)
    .replace(/[\p{C}\s]+/gu, " ")
    .slice(0, MAX_REASON_LENGTH)
    .replace(/[. ]+$/, "");
  const retryAfter = headers.get("retry-after");
  return [code, reason.trim(), retryAfter && `(Retry-After: ${retryAfter})`].filter(Boolean).join(" ");
}
