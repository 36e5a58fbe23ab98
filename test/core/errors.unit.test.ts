import { runInNewContext } from "node:vm";
import { expect, test } from "vitest";
import { explainError, isTerminal } from "../../runtime/core/errors.js";
import { formatLine } from "../../runtime/core/log-format.js";
import { cutToBytes, cutToCharacters } from "../../runtime/core/text.js";

const caused = (message, cause) => new Error(message, { cause });
const circular = caused("round");
circular.cause = circular;
const revoked = Proxy.revocable({}, {});
revoked.revoke();
const hostile = Object.defineProperty(new Error(), "message", {
  get() {
    throw new Error("no");
  },
});

test.each([
  [() => caused("fetch failed", caused("connect", "ECONNREFUSED")), "fetch failed: connect: ECONNREFUSED"],
  [() => caused("cannot connect: refused", caused("refused", new Error("deep"))), "cannot connect: refused: deep"],
  [() => new AggregateError([caused("a", new Error("b")), new Error("c")], "all failed"), "all failed: a: b; c"],
  [() => caused("fetch failed", new AggregateError([new Error("v4"), new Error("v6")])), "fetch failed: v4; v6"],
  [() => runInNewContext('new Error("far", { cause: new Error("away") })'), "far: away"],
  [() => Object.assign(new Error(), { message: 404 }), "404"],
  [() => circular, "round"],
  [() => undefined, "undefined"],
  [() => 10n, "10"],
  [() => Symbol("odd"), "Symbol(odd)"],
  [() => hostile, "a value that cannot be printed"],
  [() => revoked.proxy, "a value that cannot be printed"],
])("whatever is thrown has a text, in the log too (%#)", (make, text) => {
  expect(explainError(make())).toBe(text);
  expect(isTerminal(make())).toBe(false);
  if (make() !== undefined) expect(formatLine("failed", { error: make() })).toContain(text);
});

test("a cut splits no character", () => {
  expect(cutToCharacters("a😀😀", 2)).toBe("a😀");
  expect(cutToBytes("a😀😀", 8)).toBe("a😀");
});
