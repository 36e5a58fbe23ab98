import fs from "node:fs";
import * as kw from "kubewright";
import { describe, expect, test } from "vitest";
import { NetworkError } from "../../runtime/client/transport/transport.js";
import { MAX_TIMER_MS } from "../../runtime/core/clock.js";
import { BackoffState } from "../../runtime/retry/backoff.js";
import { flush, ManualClock } from "../support/clock.js";
import { reply, scriptedClient } from "../support/scripted.js";

const vectors = JSON.parse(fs.readFileSync("test/fixtures/vectors/retry.json", "utf8"));
const close = (delays) => delays.map((ms) => expect.closeTo(ms, 2.7));
const at = (script, index) => script[Math.min(index, script.length - 1)];

function scriptedRandom(values) {
  const random = () => values[random.used++ % values.length];
  random.used = 0;
  return random;
}

test.each(vectors.backoffStep)("step: $name", ({ backoff, randoms, calls, go }) => {
  const state = new BackoffState(backoff, scriptedRandom(randoms));
  const steps = Array.from({ length: calls }, () => [state.step(), state.stepsLeft]);
  expect(steps.map(([delay]) => delay)).toEqual(close(go.delaysMs));
  expect(steps.map(([, left]) => left)).toEqual(go.stepsLeft);
});

async function observe(loop, { backoff, retriable, script, randoms }) {
  const predicates = {
    conflict: kw.isConflict,
    tooManyRequests: kw.isTooManyRequests,
    retryAfter: kw.isRetryAfterResponse,
    always: () => true,
  };
  const [errors, sleepsMs, random] = [[], [], scriptedRandom(randoms)];
  const operation = () => {
    const entry = at(script, errors.length);
    errors.push(entry.cancelled ? new DOMException("cancelled", "AbortError") : new kw.ApiError(entry));
    if (!entry.ok) throw errors.at(-1);
    return "ok";
  };
  const ending = await loop(backoff, predicates[retriable], operation, {
    random,
    sleep: async (ms) => void sleepsMs.push(ms),
  }).then(
    (outcome) => ({ outcome }),
    (error) =>
      error instanceof RangeError
        ? { outcome: "invalidBackoff" }
        : { outcome: "error", errorFromAttempt: errors.indexOf(error) + 1 },
  );
  return { ...ending, attempts: errors.length, sleepsMs, randomsUsed: random.used };
}

// Where the two differ, errors are classified as in Go, and bad backoffs and cancellations are handled as in Python.
test.each(vectors.onError)("onError: $name", async (vector) => {
  const expected = vector.agree || /AlreadyExists|another code/.test(vector.name) ? vector.go : vector.python;
  expect(await observe(kw.onError, vector)).toEqual({ ...expected, sleepsMs: close(expected.sleepsMs) });
});

test.each(vectors.onRetryAfterError)("onRetryAfterError: $name", async (vector) => {
  expect(await observe(kw.onRetryAfterError, vector)).toEqual(vector.python);
});

test.each(vectors.retryAfterHeader)("Retry-After: $header", ({ code, header, python }) => {
  const error = new kw.ApiError({ code, retryAfter: header });
  expect(kw.isRetryAfterResponse(error)).toBe(python.retried);
  expect(kw.retryAfterMs(error)).toBe(python.retried ? Math.min(python.waitMs, MAX_TIMER_MS) : undefined);
});

test.each(vectors.classify)("classify $code $reason, however wrapped", ({ code, reason, go }) => {
  const error = new Error("outer", { cause: new kw.ApiError({ code, reason }) });
  for (const [name, holds] of Object.entries(go)) {
    expect([name, kw[`is${name[0].toUpperCase()}${name.slice(1)}`](error)]).toEqual([name, holds]);
  }
});

test.each(vectors.retryCeiling.filter(({ retries }) => retries === null || typeof retries !== "object"))(
  "ceiling $retries",
  ({ retries, python }) => {
    expect(kw.retryAfterBackoff(retries ?? undefined)).toEqual({
      ...kw.DEFAULT_RETRY_AFTER_BACKOFF,
      steps: python.steps,
    });
  },
);

// A body here is always a string, so the rule for streamed bodies has nothing to apply to.
test.each(vectors.httpRequest.filter(({ streamedBody }) => !streamedBody))(
  "HTTP: $name",
  async ({ method, script, maxRetries, go }) => {
    const faults = {
      reset: "reset",
      eof: "reset",
      refused: "refused",
      timeout: "timeout",
      http2ConnectionLost: "lost",
    };
    const clock = new ManualClock();
    const { client, requests } = scriptedClient(
      (_, index) => {
        const { ok, network, code, reason, retryAfter } = at(script, index);
        if (network) throw new NetworkError(faults[network], `${index + 1}`);
        return ok
          ? reply(200, {})
          : reply(code, { kind: "Status", reason, message: `${index + 1}` }, { "retry-after": retryAfter });
      },
      { clock, maxRetries, timeoutMs: 1e9 },
    );
    let ending;
    client.fetch({ method: method.replace("WATCH", "GET"), watch: method === "WATCH", path: "/", headers: {} }).then(
      () => {
        ending = { outcome: "ok" };
      },
      (error) => {
        ending = { outcome: "error", errorFromAttempt: Number(error.message) };
      },
    );
    const sleepsMs = [];
    for (await flush(); !ending; await flush()) clock.advance(sleepsMs[sleepsMs.push(clock.pending[0]) - 1]);
    // client-go reports a watch that never opened as one that has ended. We report the error.
    const expected = go.outcome === "emptyWatch" ? { ...go, outcome: "error", errorFromAttempt: go.attempts } : go;
    expect({ ...ending, attempts: requests.length, sleepsMs }).toEqual(expected);
  },
);

describe("beyond the vectors", () => {
  test("the presets are those that were recorded", () => {
    expect([kw.DEFAULT_RETRY, kw.DEFAULT_BACKOFF]).toEqual(
      vectors.backoffStep.slice(0, 2).map(({ backoff }) => backoff),
    );
    expect(kw.DEFAULT_RETRY_AFTER_BACKOFF).toEqual(vectors.onRetryAfterError[0].backoff);
  });

  test("a wait can be cancelled", async () => {
    const controller = new AbortController();
    const conflict = () => Promise.reject(new kw.ApiError({ code: 409 }));
    const retrying = kw.retryOnConflict(conflict, {
      backoff: { steps: 2, durationMs: 1e12 },
      signal: controller.signal,
    });
    await flush();
    controller.abort(new Error("enough"));
    await expect(retrying).rejects.toThrow("enough");
  });

  test("a request's timeout spans its attempts and their waits", async () => {
    const clock = new ManualClock();
    const { client, requests } = scriptedClient(() => reply(429, {}, { "retry-after": "40" }), { clock });
    const failing = expect(client.fetch({ method: "GET", path: "/x", headers: {} })).rejects.toThrow(
      "GET /x got no answer within 60000 ms",
    );
    for (const ms of [40_000, 20_000]) await flush().then(() => clock.advance(ms));
    await failing;
    expect([requests.length, clock.pending]).toEqual([2, []]);
  });
});
