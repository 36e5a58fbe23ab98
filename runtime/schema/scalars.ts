// The keywords for one text or number.
import { blocking, type Fault, invalid, notChecked, shown } from "./faults.js";
import { formatTest, newerFormatTest } from "./formats.js";
import { compilePattern } from "./pattern.js";
import type { JsonSchema } from "./schema.js";

const compiledPatterns = new WeakMap<JsonSchema, ReturnType<typeof compilePattern>>();

function patternOf(schema: JsonSchema, pattern: string): ReturnType<typeof compilePattern> {
  if (!compiledPatterns.has(schema)) compiledPatterns.set(schema, compilePattern(pattern));
  return compiledPatterns.get(schema);
}

function countCharacters(text: string): number {
  return text.length - (text.match(/[\ud800-\udbff][\udc00-\udfff]/g)?.length ?? 0);
}

export function* textFaults(text: string, schema: JsonSchema): Generator<Fault> {
  const { minLength = 0, maxLength = Infinity, pattern, format } = schema;
  const length = countCharacters(text);
  if (length > maxLength) yield blocking(`Too long: may not be more than ${maxLength} characters, and has ${length}`);
  else if (length < minLength) yield invalid(text, `should be at least ${minLength} characters long`);
  else if (pattern) {
    const matches = patternOf(schema, pattern)?.(text);
    if (matches === undefined) yield notChecked(`The pattern '${pattern}' is not RE2 that we can read.`);
    else if (!matches) yield invalid(text, `should match '${pattern}'`);
  }
  const test = formatTest(format);
  const fits = test ? test(text) : true;
  if (fits === undefined) yield notChecked(`This form of ${format} is too rare for us to judge.`);
  else if (!fits) yield { ...invalid(text, `must be of type ${format}`), stopsRules: true };
  if (newerFormatTest(format)?.(text) === false) {
    yield { severity: "warning", message: `${shown(text)} is no ${format}. Newer servers refuse it.` };
  }
}

function isMultiple(value: number, factor: number): boolean {
  if (Number.isInteger(value)) return value % factor === 0;
  const times = factor < 1 ? (1 / factor) * value : value / factor;
  const whole = Math.trunc(times);
  return Number.isSafeInteger(whole) && Math.abs(times - whole) < 1e-9 * Math.abs(times + whole);
}

export function* numberFaults(value: number, schema: JsonSchema): Generator<Fault> {
  // The server compares a whole number with whole bounds, cutting off their fractions.
  const isWhole = Number.isInteger(value) && Math.abs(value) <= 2 ** 63;
  const [minimum, maximum, multipleOf] = [schema.minimum, schema.maximum, schema.multipleOf].map((bound) =>
    isWhole && bound !== undefined ? Math.trunc(bound) : bound,
  );
  const mayBeRounded = isWhole && !Number.isSafeInteger(value);
  const isOnEdge = value === minimum || value === maximum || (schema.type !== "number" && Math.abs(value) === 2 ** 63);
  if (mayBeRounded && (isOnEdge || multipleOf !== undefined)) {
    yield notChecked("This integer is past 2^53, and its last digits decide.");
    return;
  }
  if (minimum !== undefined && (schema.exclusiveMinimum ? value <= minimum : value < minimum)) {
    yield invalid(value, `should be greater than ${schema.exclusiveMinimum ? "" : "or equal to "}${minimum}`);
  }
  if (maximum !== undefined && (schema.exclusiveMaximum ? value >= maximum : value > maximum)) {
    yield invalid(value, `should be less than ${schema.exclusiveMaximum ? "" : "or equal to "}${maximum}`);
  }
  if (multipleOf !== undefined && multipleOf <= 0) {
    yield invalid(value, `the server refuses every whole number where multipleOf is ${schema.multipleOf}`);
  } else if (multipleOf !== undefined && !isMultiple(value, multipleOf)) {
    yield invalid(value, `should be a multiple of ${multipleOf}`);
  }
  if (schema.format === "int32" && isWhole && (value < -(2 ** 31) || value >= 2 ** 31)) {
    yield { severity: "warning", message: `${value} does not fit int32. Newer servers refuse it, as Go clients do.` };
  }
}
