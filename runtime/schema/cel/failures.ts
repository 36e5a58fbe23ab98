/** The server's evaluation fails here too. As in CEL, `||`, `&&`, `all` and `exists` can absorb it. */
export class EvaluationError extends Error {}

/** We cannot tell what the server would do. Nothing absorbs this. The message completes "because...". */
export class NotCheckable extends Error {}

export function fail(message: string): never {
  throw new EvaluationError(message);
}

export function giveUp(reason: string): never {
  throw new NotCheckable(reason);
}

/** The result of `work`, or the error that the server would hold in its place. */
export function attempt<T>(work: () => T): T | EvaluationError {
  try {
    return work();
  } catch (error) {
    if (error instanceof EvaluationError) return error;
    throw error;
  }
}
