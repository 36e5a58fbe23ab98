import { RE2JS, RE2JSException } from "re2js";
import type { Budget } from "../budget.js";
import { fail } from "../failures.js";
import { listOf } from "../values.js";
import { type Overload, overload } from "./overload.js";

/** A pattern can come from a resource, so there is no end to them. */
const MAX_REMEMBERED = 500;
const compiled = new Map<string, RE2JS | RE2JSException>();

function compile(pattern: string): RE2JS | RE2JSException {
  try {
    return RE2JS.compile(pattern);
  } catch (error) {
    if (error instanceof RE2JSException) return error;
    throw error;
  }
}

/** Pays for one pass over `text`. The price is the same whether or not the pattern was remembered. */
function regexFor(pattern: string, text: string, budget: Budget): RE2JS {
  budget.spend(pattern.length / 4);
  const regex = compiled.get(pattern) ?? compile(pattern);
  if (compiled.size >= MAX_REMEMBERED) compiled.clear();
  compiled.set(pattern, regex);
  if (regex instanceof RE2JSException) return fail(regex.message);
  budget.spendOnText(((text.length + 10) * Math.max(pattern.length, regex.programSize())) / 4);
  return regex;
}

function findAll(text: string, pattern: string, limit: bigint, budget: Budget): string[] {
  const matcher = regexFor(pattern, text, budget).matcher(text);
  const found: string[] = [];
  let lastEnd = -1;
  while ((limit < 0n || found.length < limit) && matcher.find()) {
    // Each search may read to the end.
    budget.spend(1 + (text.length - matcher.end()) / 100);
    const isInsideLetter = (text.codePointAt(matcher.start() - 1) ?? 0) > 0xffff;
    // Go drops an empty match that touches the one before it.
    if (matcher.end() > lastEnd && !isInsideLetter) found.push(matcher.group() ?? "");
    lastEnd = matcher.end();
  }
  return found;
}

export const REGEX: readonly Overload[] = [
  ...["matches", ".matches"].map((name) =>
    overload(name, ["string", "string"], (text, pattern, budget) => regexFor(pattern, text, budget).test(text)),
  ),
  overload(".find", ["string", "string"], (text, pattern, budget) => findAll(text, pattern, 1n, budget)[0] ?? ""),
  overload(".findAll", ["string", "string"], (text, pattern, budget) => listOf(findAll(text, pattern, -1n, budget))),
  overload(".findAll", ["string", "string", "int"], (...args) => listOf(findAll(...args))),
];
