export type SpanAttributes = Readonly<Record<string, string | undefined>>;

/** Runs `work` as the root of a new trace. `failureOf` tells whether a result that was not thrown is a failure. */
export type Traced = <T>(
  name: string,
  attributes: SpanAttributes,
  work: () => Promise<T>,
  failureOf: (result: T) => unknown,
) => Promise<T>;
