// Gives each webhook its path, and turns a request's text into the answer.
import type { MaybePromise } from "../core/async.js";
import { messageOf } from "../core/errors.js";
import type { Logger } from "../core/logger.js";
import type { Traced } from "../core/spans.js";
import { atOwnVersion } from "./across-versions.js";
import type { Surroundings } from "./admission/context.js";
import type { AdmissionDefinition } from "./admission/define.js";
import { mutate, mutateTwice, validate } from "./admission/judge.js";
import { answerTo, requestIn } from "./admission/review.js";
import { BadReview } from "./bad-review.js";
import { answerConversion } from "./conversion/review.js";
import { type Definitions, mutators, pathOf, validators } from "./definitions.js";
import { LargeIntegers } from "./large-integers.js";

export interface Answer {
  readonly code: number;
  readonly text: string;
  /** A failed conversion is sent with the code 200, and counted as a 500. */
  readonly hasFailed?: boolean;
}

/** It never throws. */
export type Route = (text: string, signal: () => AbortSignal) => Promise<Answer>;

export interface RouteOptions {
  readonly reader: Surroundings["reader"];
  readonly logger: Logger;
  /** Runs each `mutate` a second time, and fails if that changes anything. */
  readonly checksIdempotence: boolean;
  readonly traced?: Traced | undefined;
}

type Reviewer = (review: unknown, json: LargeIntegers, signal: () => AbortSignal) => MaybePromise<Answer>;

function parse(text: string, json: LargeIntegers): unknown {
  try {
    return json.parse(text);
  } catch {
    // The parser's own message quotes the text, which may be a Secret's.
    throw new BadReview("The body is not JSON.");
  }
}

function guarded(webhook: string, logger: Logger, reviewer: Reviewer): Route {
  return async (text, signal) => {
    const json = new LargeIntegers();
    try {
      return await reviewer(parse(text, json), json, signal);
    } catch (error) {
      if (error instanceof BadReview) return { code: 400, text: error.message };
      logger.error("A webhook failed", { webhook, error });
      // Unlike a refusal, this leaves the decision to the failure policy.
      return { code: 500, text: messageOf(error) };
    }
  };
}

export function routesOf(
  definitions: Definitions,
  { reader, logger, checksIdempotence, traced }: RouteOptions,
): Map<string, Route> {
  const admitting = (definition: AdmissionDefinition, judge: typeof validate): Route =>
    guarded(definition.name, logger, async (review, json, signal) => {
      const request = requestIn(review);
      const said = await atOwnVersion(request, definition, definitions, json, (it) =>
        judge(definition, it, { reader, logger, signal }),
      );
      return { code: 200, text: answerTo(request, said, definition, json) };
    });
  const routes = new Map<string, Route>();
  for (const it of mutators(definitions)) {
    routes.set(pathOf("mutate", it), admitting(it, checksIdempotence ? mutateTwice : mutate));
  }
  for (const it of validators(definitions)) routes.set(pathOf("validate", it), admitting(it, validate));
  for (const it of definitions.conversions) {
    const reviewer: Reviewer = (review, json) => ({ code: 200, ...answerConversion(review, it, json, logger) });
    routes.set(pathOf("convert", it), guarded(it.name, logger, reviewer));
  }
  if (!traced) return routes;
  const failureOf = ({ code, hasFailed }: Answer): string | undefined =>
    code !== 200 || hasFailed ? "the webhook failed" : undefined;
  const inSpan =
    (path: string, route: Route): Route =>
    (text, signal) =>
      traced(path, {}, () => route(text, signal), failureOf);
  return new Map([...routes].map(([path, route]) => [path, inSpan(path, route)]));
}
