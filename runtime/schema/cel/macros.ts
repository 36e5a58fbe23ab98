// The calls that declare variables, such as `list.all(x, x > 0)`.
import { own } from "../../core/json.js";
import type { Budget } from "./budget.js";
import { fail, giveUp } from "./failures.js";
import { sortByKeys } from "./functions/lists.js";
import { asBool, asOptional, type Compile, decide, type Frame, type Program, type Scope } from "./program.js";
import type { Call, Node } from "./syntax.js";
import { is, keyOf, listOf, mappingOf, optionalOf, type Value } from "./values.js";

/** One run of a macro over a list or a map. Each function first sets the variables for that turn. */
interface Loop {
  readonly size: number;
  readonly budget: Budget;
  /** The first variable: an item or a key, or with two variables an index or a key. */
  readonly first: (turn: number) => Value;
  /** The last argument. */
  readonly body: (turn: number) => Value;
  /** The argument before that, if there is one. */
  readonly isKept: (turn: number) => boolean;
}

type Macro = (loop: Loop) => Value;

/** The server pays about this much to add one item to a result. */
const STEPS_PER_RESULT = 12;

function turnsOf({ size, budget }: Loop): number[] {
  budget.spend(size);
  return Array.from({ length: size }, (_, turn) => turn);
}

function collect<T>(loop: Loop, make: (turn: number) => T): T[] {
  const kept = turnsOf(loop).filter(loop.isKept);
  loop.budget.spend(kept.length * STEPS_PER_RESULT);
  return kept.map(make);
}

function mergeEntries(loop: Loop): Value {
  const entries = collect(loop, loop.body).flatMap((part) => {
    if (!is(part, "map")) return fail("no such overload");
    loop.budget.spend(part.keys().length);
    return part.keys().map((key) => [key, part.find(key) ?? null] as const);
  });
  if (new Set(entries.map(([key]) => keyOf(key))).size < entries.length) fail("insert failed: key already exists");
  return mappingOf(entries);
}

const all: Macro = ({ size, body, budget }) => decide(false, size, body, budget);
const exists: Macro = ({ size, body, budget }) => decide(true, size, body, budget);
const existsOne: Macro = (loop) => turnsOf(loop).filter((turn) => asBool(loop.body(turn))).length === 1;
const filter: Macro = (loop) => listOf(collect({ ...loop, isKept: (turn) => asBool(loop.body(turn)) }, loop.first));
const toList: Macro = (loop) => listOf(collect(loop, loop.body));
const toMap: Macro = (loop) => mappingOf(collect(loop, (turn) => [loop.first(turn), loop.body(turn)] as const));
const sortBy: Macro = (loop) => sortByKeys(collect(loop, loop.first), collect(loop, loop.body), loop.budget);

/** By name and number of arguments: how many of those are variables, and what it does. */
const LOOPS: Readonly<Record<string, readonly [1 | 2, Macro]>> = {
  "all/2": [1, all],
  "all/3": [2, all],
  "exists/2": [1, exists],
  "exists/3": [2, exists],
  "exists_one/2": [1, existsOne],
  "exists_one/3": [2, existsOne],
  "existsOne/2": [1, existsOne],
  "existsOne/3": [2, existsOne],
  "filter/2": [1, filter],
  "map/2": [1, toList],
  "map/3": [1, toList],
  "sortBy/2": [1, sortBy],
  "transformList/3": [2, toList],
  "transformList/4": [2, toList],
  "transformMap/3": [2, toMap],
  "transformMap/4": [2, toMap],
  "transformMapEntry/3": [2, mergeEntries],
  "transformMapEntry/4": [2, mergeEntries],
};

const OPTIONAL_MACROS: Readonly<Record<string, (result: Value) => Value>> = {
  "optMap/2": optionalOf,
  "optFlatMap/2": asOptional,
};

function withVariables(scope: Scope, variables: readonly Node[]): Scope {
  const names = variables.map((node) => (node.is === "name" ? node.name : giveUp("a macro's variable is no name")));
  return { ...scope, names: [...scope.names, ...names] };
}

/** The number of turns, and the variables of each. */
function turnsOver(range: Value, count: 1 | 2): [number, (turn: number) => Value[]] {
  if (is(range, "list")) {
    return [range.size, (turn) => (count === 1 ? [range.at(turn)] : [BigInt(turn), range.at(turn)])];
  }
  if (!is(range, "map")) return fail("no such overload");
  const keys = range.keys();
  const variablesOf = (key: Value): Value[] => (count === 1 ? [key] : [key, range.find(key) ?? null]);
  return [keys.length, (turn) => variablesOf(keys[turn] ?? null)];
}

function runWith(program: Program, frame: Frame, { names }: Scope, values: readonly Value[]): Value {
  frame.budget.spend(3);
  for (const [index, value] of values.entries()) frame.variables[names.length + index] = value;
  return program(frame);
}

/** Undefined if the call is no macro. */
export function compileMacro({ name, target, args }: Call, scope: Scope, compile: Compile): Program | undefined {
  if (!target) return undefined;
  const signature = `${name}/${args.length}`;
  const expressionsAfter = (count: number): [Program, Program?] => {
    const inner = withVariables(scope, args.slice(0, count));
    const lastFirst = args.slice(count).toReversed();
    return lastFirst.map((node) => compile(node, inner)) as [Program, Program?];
  };

  const wrap = own(OPTIONAL_MACROS, signature);
  if (wrap) {
    const [optional, [body]] = [compile(target, scope), expressionsAfter(1)];
    return (frame) => {
      const { value } = asOptional(optional(frame));
      return value === undefined ? optionalOf(undefined) : wrap(runWith(body, frame, scope, [value]));
    };
  }

  const loop = own(LOOPS, signature);
  if (!loop) return undefined;
  const [count, macro] = loop;
  const [range, [body, condition]] = [compile(target, scope), expressionsAfter(count)];
  return (frame) => {
    const [size, variablesOf] = turnsOver(range(frame), count);
    return macro({
      size,
      budget: frame.budget,
      first: (turn) => variablesOf(turn)[0] ?? null,
      body: (turn) => runWith(body, frame, scope, variablesOf(turn)),
      isKept: (turn) => !condition || asBool(runWith(condition, frame, scope, variablesOf(turn))),
    });
  };
}
