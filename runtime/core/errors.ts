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
}

const MAX_CAUSE_DEPTH = 32;

/** The first error called `name` along the `cause` chain. Names also match across copies of this package. */
export function findCause<E extends Error>(error: unknown, name: E["name"]): E | undefined {
  for (let depth = 0; error instanceof Error && depth < MAX_CAUSE_DEPTH; depth++) {
    if (error.name === name) return error as E;
    error = error.cause;
  }
  return undefined;
}

export function findApiError(error: unknown): ApiError | undefined {
  return findCause<ApiError>(error, "ApiError");
}

export function isTerminal(error: unknown): boolean {
  return findCause<TerminalError>(error, "TerminalError") !== undefined;
}

/** The text of anything thrown. Never throws itself. */
export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && !error.message) return error.errors.map(messageOf).join("; ");
  if (error instanceof Error) return error.message || error.name;
  try {
    return typeof error === "string" ? error : (JSON.stringify(error) ?? typeof error);
  } catch {
    return "a value that cannot be printed";
  }
}

/** The `code` of a system error, such as `ENOENT`. */
export function systemCodeOf(error: unknown): string | undefined {
  const code = (error as { code?: unknown } | undefined)?.code;
  return typeof code === "string" ? code : undefined;
}
