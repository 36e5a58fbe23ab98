/** One reason for a refusal, usually about one field. */
export interface StatusCause {
  readonly reason?: string | undefined;
  readonly message?: string | undefined;
  readonly field?: string | undefined;
}

/** The parts of a Kubernetes `Status` and its HTTP reply that make an `ApiError`. */
export interface ApiErrorInit {
  readonly code: number;
  readonly reason?: string | undefined;
  readonly message?: string | undefined;
  readonly causes?: readonly StatusCause[] | undefined;
  /** The `Retry-After` header as received. */
  readonly retryAfter?: string | undefined;
}

/** A refusal by the API server. */
export class ApiError extends Error {
  override readonly name = "ApiError";
  /** The HTTP status code. */
  readonly code: number;
  /** The `Status` reason, such as `Conflict`. Empty if the server gave none. */
  readonly reason: string;
  /** What the server said about single fields. */
  readonly causes: readonly StatusCause[];
  /** The `Retry-After` header as received. `retryAfterMs` reads it. */
  readonly retryAfter: string | undefined;

  constructor(init: ApiErrorInit) {
    super(init.message ?? `the API server answered ${init.code} ${init.reason ?? ""}`.trim());
    this.code = init.code;
    this.reason = init.reason ?? "";
    this.causes = init.causes ?? [];
    this.retryAfter = init.retryAfter;
  }
}

/** A failure that retrying cannot mend. The key runs again only on a new event. */
export class TerminalError extends Error {
  override readonly name = "TerminalError";
  /** The ready condition's reason, one UpperCamelCase word. Default: `ReconcileFailed` or `FinalizeFailed`. */
  declare readonly reason?: string | undefined;

  constructor(message?: string, options?: ErrorOptions & { readonly reason?: string | undefined }) {
    super(message, options);
    if (options?.reason !== undefined) this.reason = options.reason;
  }
}

const MAX_CAUSE_DEPTH = 32;
const UNPRINTABLE = "a value that cannot be printed";
/** Marks an error whose message says all that is worth saying of its cause. */
const COVERS_CAUSE = Symbol.for("kubewright.coversCause");

/** The first error called `name` along the `cause` chain. Names also match across copies of this package. */
export function findCause<E extends Error>(error: unknown, name: E["name"]): E | undefined {
  try {
    for (let depth = 0; error instanceof Error && depth < MAX_CAUSE_DEPTH; depth++, error = error.cause) {
      if (error.name === name) return error as E;
    }
  } catch {
    // Anything can be thrown, even an object whose getters throw.
  }
  return undefined;
}

/** The error and its causes, outermost first. */
export function causeChain(thrown: unknown): Error[] {
  const chain: Error[] = [];
  for (let error = thrown; isError(error) && chain.length < MAX_CAUSE_DEPTH; error = error.cause) chain.push(error);
  return chain;
}

export function findApiError(error: unknown): ApiError | undefined {
  return findCause<ApiError>(error, "ApiError");
}

export function isTerminal(error: unknown): boolean {
  return findCause<TerminalError>(error, "TerminalError") !== undefined;
}

/** The text of anything thrown. Never throws itself. */
export function messageOf(error: unknown): string {
  try {
    if (error instanceof AggregateError && !error.message) return membersOf(error).map(messageOf).join("; ");
    return isError(error) ? textOf(error.message ?? "") || textOf(error.name) : textOf(error);
  } catch {
    return UNPRINTABLE;
  }
}

/** The text of anything thrown, with its causes and the members of an `AggregateError`. Never throws itself. */
export function explainError(error: unknown): string {
  const seen = new Set<unknown>();
  const explain = (value: unknown): string => {
    if (!isError(value)) return messageOf(value);
    if (seen.has(value) || seen.size >= MAX_CAUSE_DEPTH) return "";
    seen.add(value);
    const members = [...new Set(membersOf(value).map(explain))].filter(Boolean).join("; ");
    const cause = value.cause === undefined || COVERS_CAUSE in value ? "" : explain(value.cause);
    return [members, cause].reduce(withDetail, members && !value.message ? "" : messageOf(value));
  };
  try {
    return explain(error);
  } catch {
    return messageOf(error);
  }
}

/** Keeps `explainError` from adding the text of this error's cause. */
export function coveringCause<E extends Error>(error: E): E {
  return Object.defineProperty(error, COVERS_CAUSE, { value: true });
}

/** Many errors quote their cause already. */
function withDetail(text: string, detail: string): string {
  if (text.includes(detail)) return text;
  const [first = ""] = detail.split(": ");
  if (text === "" || text === first || text.endsWith(`: ${first}`)) return text.slice(0, -first.length) + detail;
  return `${text}: ${detail}`;
}

/** Also an error from another realm, as Node's own are under some test runners. */
export function isError(value: unknown): value is Error {
  try {
    return value instanceof Error || Object.prototype.toString.call(value) === "[object Error]";
  } catch {
    return false;
  }
}

function membersOf(error: Error): unknown[] {
  const { errors } = error as { errors?: unknown };
  return error.name === "AggregateError" || error instanceof AggregateError ? [errors ?? []].flat() : [];
}

function textOf(value: unknown): string {
  if (typeof value === "string") return value;
  if (typeof value === "bigint" || typeof value === "symbol" || typeof value === "number") return value.toString();
  return JSON.stringify(value) ?? typeof value;
}

/** The `code` of a system error, such as `ENOENT`. */
export function systemCodeOf(error: unknown): string | undefined {
  const code = (error as { code?: unknown } | undefined)?.code;
  return typeof code === "string" ? code : undefined;
}
