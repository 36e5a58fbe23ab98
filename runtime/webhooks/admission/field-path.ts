// The path to a field of an admitted object, such as `spec.ports[0].name`. Only the path that was given is followed.
import { isObject } from "../../core/json.js";

type Index = `[${string}]`;

type Steps<Path> = Path extends `${infer First}.${infer Rest}`
  ? [...Steps<First>, ...Steps<Rest>]
  : Path extends `${infer List}[${string}]${infer Rest}`
    ? [...Steps<List>, Index, ...Steps<Rest>]
    : Path extends ""
      ? []
      : [Path];

/** True, or what is wrong. Below a map of scalars, the rest of the path is one key, which may hold dots. */
type Follow<T, Path, At extends string> = Path extends readonly [infer First extends string, ...infer Rest]
  ? unknown extends T
    ? true
    : NonNullable<T> extends readonly (infer Item)[]
      ? First extends Index
        ? Follow<Item, Rest, At>
        : `${At} is a list: name an item, as in ${At}[0]`
      : NonNullable<T> extends infer Holder extends object
        ? string extends keyof Holder
          ? Holder[string & keyof Holder] extends string | number | boolean | undefined
            ? true
            : Follow<Holder[string & keyof Holder], Rest, First>
          : First extends keyof Holder
            ? Follow<Holder[First], Rest, First>
            : `${At} has no field ${First}`
        : `${At} has no field ${First}`
  : true;

/** The path if `T` has such a field. Otherwise what is wrong, so that it stands in the compiler's error. */
export type PathIn<T, Path extends string> = string extends Path
  ? Path
  : Follow<T, Steps<Path>, "this kind"> extends infer Verdict extends string
    ? Verdict
    : Path;

/** For each object that has been looked into, the lengths of its keys, longest first. */
export type KeyLengths = Map<object, readonly number[]>;

const KEY_FORMS = [
  [".", ""],
  ["[", "]"],
  ['["', '"]'],
  ["['", "']"],
] as const;

/** The keys of this length that `path` may start with, after a dot or in brackets, and what is then left of it. */
function stepsOf(path: string, length: number): { key: string; rest: string }[] {
  return KEY_FORMS.flatMap(([open, close]) => {
    const end = open.length + length;
    const next = end + close.length;
    const fits = next <= path.length && path.startsWith(open) && path.startsWith(close, end);
    return fits && ["", ".", "["].includes(path.charAt(next))
      ? { key: path.slice(open.length, end), rest: path.slice(next) }
      : [];
  });
}

function follow(value: unknown, path: string, known: KeyLengths): unknown {
  if (path === "") return value;
  if (Array.isArray(value)) {
    const index = /^[.[](\d+)/.exec(path)?.[1] ?? "";
    const [step] = Object.hasOwn(value, index) ? stepsOf(path, index.length) : [];
    return step ? follow(value[Number(index)], step.rest, known) : value;
  }
  if (!isObject(value)) return value;
  const lengths = known.get(value) ?? [...new Set(Object.keys(value).map((key) => key.length))].sort((a, b) => b - a);
  known.set(value, lengths);
  for (const length of lengths) {
    const step = stepsOf(path, length).find(({ key }) => Object.hasOwn(value, key));
    if (step) return follow(value[step.key], step.rest, known);
  }
  return undefined;
}

/**
 * The value at a path. A key that holds dots is found by trying the longest key first. A list stands for an item that is
 * not named by its index, so that a change to that item is never missed.
 */
export function valueAtPath(root: unknown, path: string, known: KeyLengths = new Map()): unknown {
  return follow(root, `.${path}`, known);
}
