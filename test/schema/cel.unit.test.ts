// What the real server cannot judge: where we give up, and the list functions that it takes only in stored CRDs.
import { expect, test } from "vitest";
import { checkRules } from "../../runtime/schema/cel/rules.js";

function check(rule, value = "a", schema = { type: "string" }, more = {}) {
  const spec = { ...schema, "x-kubernetes-validations": [{ rule, ...more }] };
  return checkRules({ type: "object", properties: { spec } }, { spec: value });
}
const severities = (...args) => check(...args).map(({ severity }) => severity);
const numbers = { type: "array", items: { type: "integer" } };
const count = (length) => Array.from({ length }, (_, index) => index);

test.each([
  "self +",
  "self.`a-b` == 1",
  "'never closed",
  "true || self.unheardOf()",
  "false && unheardOf(self)",
  "[].all(x, x.size(1, 2) > 0)",
  "true || other == 1",
  "self.reverse() == 'a' || true",
  "[1, 2].exists(x, x == 2 || self.startsWith(x))",
  "'%.2f'.format([1.5]) == '1.50'",
  "format.uuid().validate(self).value()[0] == 'x'",
  "quantity('1e999999999').isInteger()",
  "[].sum() == duration('0s')",
  "lists.range(13).sortBy(x, 0)[0] == 0",
  "google.protobuf.Duration{seconds: 1} == duration('1s')",
])("%s is not checked", (rule) => {
  expect(check(rule)).toEqual([{ path: ["spec"], severity: "not-checked", message: expect.stringContaining(rule) }]);
});

test("an integer whose digits may be lost is not checked", () => {
  expect(severities("self % 2 == 0", 2 ** 60, { type: "integer" })).toEqual(["not-checked"]);
});

test("a transition rule that we cannot run is no doubt on a create", () => {
  expect(severities("self.unheardOf(oldSelf)")).toEqual([]);
  expect(severities("self.unheardOf('oldSelf')")).toEqual(["not-checked"]);
});

test("a message that we cannot work out leaves the verdict as it is", () => {
  const [problem] = check("false", "a", undefined, { message: "plain", messageExpression: "unheardOf()" });
  expect(problem).toEqual({ path: ["spec"], severity: "error", message: 'Invalid value: "string": plain' });
});

test("fieldPath leads through quoted keys", () => {
  const [problem] = check("false", {}, { type: "object" }, { fieldPath: String.raw`.limits['a.b\'c'].d` });
  expect(problem.path).toEqual(["spec", "limits", "a.b'c", "d"]);
});

test("what objects inherit is no field", () => {
  const map = { type: "object", additionalProperties: { type: "string" } };
  expect(severities("has(self.constructor) || '__proto__' in self", {}, map)).toEqual(["error"]);
});

test.each([
  ["self.sort()", "[1, 2, 3, 3]"],
  ["self.sortBy(x, -x)", "[3, 3, 2, 1]"],
  ["self.distinct()", "[3, 1, 2]"],
  ["self.reverse()", "[2, 3, 1, 3]"],
  ["self.slice(1, 3)", "[1, 3]"],
  ["[self, [9]].flatten()", "[3, 1, 3, 2, 9]"],
  ["[[[1]], [[2]]].flatten(2)", "[1, 2]"],
  ["lists.range(3)", "[0, 1, 2]"],
])("%s gives %s", (expression, expected) => {
  const [problem] = check("false", [3, 1, 3, 2], numbers, { messageExpression: `'%s'.format([${expression}])` });
  expect(problem.message).toBe(`Invalid value: "array": ${expected}`);
});

test.each([
  ["nested loops", "self.all(a, self.all(b, self.all(c, true))) || true"],
  ["absorbed errors", "self.exists(a, self.exists(b, 1 / 0 == 1))"],
  ["a huge range", "lists.range(1000000000000).size() > 0"],
  ["text that doubles", `['a']${".map(x, x + x)".repeat(60)}.size() == 1`],
  ["text that squares", `'aaaaaaaaaa'${".replace('a', 'aaaaaaaaaa')".repeat(20)} == ''`],
  ["a list that doubles", `[[1]]${".map(x, [x, x])".repeat(60)}.flatten(99).size() == 1`],
  ["deep nesting", `${"[".repeat(20_000)}${"]".repeat(20_000)} == []`],
  ["a long chain", `${"1 + ".repeat(1000)}1 == 0`],
])("it gives up on %s", (_name, rule) => {
  expect(severities(rule, count(2000), numbers)).toEqual(["not-checked"]);
});

test("a long list and a pattern that would backtrack are within the budget", () => {
  expect(severities("self.map(x, x + 1).filter(x, x > 0).size() == 0", count(10_000), numbers)).toEqual(["error"]);
  expect(severities("self.matches('^(a+)+$')", `${"a".repeat(5000)}!`)).toEqual(["error"]);
});

test("a rule that uses up its steps leaves the next one its own", () => {
  const rules = [{ rule: "lists.range(100000000).size() > 0" }, { rule: "false" }];
  const problems = checkRules({ type: "object", "x-kubernetes-validations": rules }, {});
  expect(problems.map(({ severity }) => severity)).toEqual(["not-checked", "error"]);
});
