// Gives each webhook its path, and turns a request's text into the answer.
import type { MaybePromise } from "../core/async.js";
import { messageOf } from "../core/errors.js";
import { isObject, type JsonObject } from "../core/json.js";
import type { Logger } from "../core/logger.js";
import type { Traced } from "../core/spans.js";
import { atOwnVersion } from "./across-versions.js";
import { EMPTY_RESULT, type AdmissionEnvironment } from "./admission/context.js";
import type { AdmissionDefinition } from "./admission/definition.js";
import { updatable } from "./admission/immutable/updatable.js";
import { installedCrd } from "./admission/installed-crd.js";
import { type Judge, mutate, mutateTwice, validate } from "./admission/judge.js";
import { answerTo, requestIn, reviewWith } from "./admission/review.js";
import { asUpdate } from "./admission/scale.js";
import { BadReview } from "./bad-review.js";
import type { ConversionDefinition } from "./conversion/definition.js";
import { answerConversion } from "./conversion/review.js";
import { type Definitions, fallbackPathOf, mutators, pathOf, validators } from "./definitions.js";
import { LargeIntegers } from "./large-integers.js";

export interface Answer {
  readonly code: number;
  readonly text: string;
  /** A failed conversion is sent with the code 200, and counted as a 500. */
  readonly hasFailed?: boolean;
}

/** It never throws. `caller` is the address that the request came from, unless that is this pod's own. */
export type Route = (text: string, signal: () => AbortSignal, caller?: string) => Promise<Answer>;

export interface RouteOptions {
  readonly reader: AdmissionEnvironment["reader"];
  readonly logger: Logger;
  /** Runs each `mutate` a second time, and fails if that changes anything. */
  readonly checksIdempotence: boolean;
  /** Tells whether an address is a pod's. A server on loopback needs none. */
  readonly isPod?: ((address: string) => Promise<boolean>) | undefined;
  readonly traced?: Traced | undefined;
}

type Reviewer = (
  review: unknown,
  json: LargeIntegers,
  signal: () => AbortSignal,
  caller: string | undefined,
) => MaybePromise<Answer>;

function parse(text: string, json: LargeIntegers): unknown {
  try {
    return json.parse(text);
  } catch {
    // The parser's own message quotes the text, which may be a Secret's.
    throw new BadReview("The body is not JSON.");
  }
}

function guarded(webhook: string, logger: Logger, reviewer: Reviewer): Route {
  return async (text, signal, caller) => {
    const json = new LargeIntegers();
    try {
      return await reviewer(parse(text, json), json, signal, caller);
    } catch (error) {
      if (error instanceof BadReview) return { code: 400, text: error.message };
      logger.error("A webhook failed", { webhook, error });
      // Unlike a refusal, this leaves the decision to the failure policy.
      return { code: 500, text: messageOf(error) };
    }
  };
}

const mutatingWith =
  (run: typeof mutate): typeof mutate =>
  async (definition, request, environment) => {
    const { kind } = definition;
    return updatable(await run(definition, request, environment), kind, request, async () => {
      const crd = await installedCrd(kind, environment);
      return crd?.versions.find(({ apiVersion }) => apiVersion === kind.apiVersion)?.schema;
    });
  };

/** A release's configurations change before its pods do. Until then, a write fares as it did before that release. */
const admitAsBefore: Reviewer = (review) => {
  const warnings = ["A webhook was skipped, as the replica that was asked is of a release that does not have it."];
  return { code: 200, text: reviewWith({ uid: requestIn(review).uid, allowed: true, warnings }) };
};

const checkingWrites =
  (definition: ConversionDefinition, { reader, logger }: Omit<AdmissionEnvironment, "signal">): Reviewer =>
  async (review, json, signal) => {
    const request = requestIn(review);
    const judge: Judge = async ({ object, oldObject }) => {
      const write = { object: object as JsonObject, old: isObject(oldObject) ? oldObject : undefined };
      const refusal = await definition.checkWrite(write, json);
      return { ...EMPTY_RESULT, denials: refusal ? [refusal] : [] };
    };
    const { kind } = definition.spokes.find(({ name }) => name === request.resource?.version) ?? definition.hub;
    const { denials } = await (request.subResource === "scale"
      ? asUpdate(request, { kind, objectRequirements: [] }, { reader, logger, signal }, judge)
      : judge(request));
    const [message] = denials;
    const status = message && { code: 403, reason: "Forbidden", message };
    return { code: 200, text: reviewWith({ uid: request.uid, allowed: !status, status }) };
  };

export function routesOf(
  definitions: Definitions,
  { reader, logger, checksIdempotence, isPod, traced }: RouteOptions,
): Map<string, Route> {
  const admitting = (definition: AdmissionDefinition, judge: typeof validate): Route =>
    guarded(definition.name, logger, async (review, json, signal, caller) => {
      // Even whether a write is allowed can tell what was read.
      if (definition.reads.length > 0 && caller !== undefined && (await isPod?.(caller))) {
        return { code: 403, text: `This webhook answers only the API server, and ${caller} is a pod.` };
      }
      const request = requestIn(review);
      const environment = { reader, logger, signal };
      const judgeObject: Judge = (given) =>
        atOwnVersion(given, definition, definitions, json, (it) => judge(definition, it, environment));
      const said = await (request.subResource === "scale"
        ? asUpdate(request, definition, environment, judgeObject)
        : judgeObject(request));
      return { code: 200, text: answerTo(request, said, definition, json) };
    });
  const routes = new Map<string, Route>();
  for (const action of ["mutate", "validate"]) {
    routes.set(fallbackPathOf(action), guarded(action, logger, admitAsBefore));
  }
  for (const it of mutators(definitions)) {
    routes.set(pathOf("mutate", it), admitting(it, mutatingWith(checksIdempotence ? mutateTwice : mutate)));
  }
  for (const it of validators(definitions)) routes.set(pathOf("validate", it), admitting(it, validate));
  for (const it of definitions.conversions) {
    const reviewer: Reviewer = (review, json) => ({ code: 200, ...answerConversion(review, it, json, logger) });
    routes.set(pathOf("convert", it), guarded(it.name, logger, reviewer));
    routes.set(pathOf("validate", it), guarded(it.name, logger, checkingWrites(it, { reader, logger })));
  }
  if (!traced) return routes;
  const failureOf = ({ code, hasFailed }: Answer): string | undefined =>
    code !== 200 || hasFailed ? "the webhook failed" : undefined;
  const inSpan =
    (path: string, route: Route): Route =>
    (...call) =>
      traced(path, {}, () => route(...call), failureOf);
  return new Map([...routes].map(([path, route]) => [path, inSpan(path, route)]));
}
