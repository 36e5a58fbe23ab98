// What an operator knows of tracing. `runtime/tracing` implements it.
import type { Send } from "../client/transport/transport.js";
import type { Logger } from "../core/logger.js";
import type { Traced } from "../core/spans.js";

export interface Tracing {
  readonly traced: Traced;
  /** As `traced`, for a call to an outside system within the span that is on. */
  readonly tracedCall: Traced;
  /** Gives each request that is made within a span one of its own, and a `traceparent`. */
  sending(send: Send): Send;
  /** Adds the trace's id to what is logged within a span. */
  logging(logger: Logger): Logger;
  /** Sends the last spans, if that is quick. */
  stop(): Promise<void>;
}
