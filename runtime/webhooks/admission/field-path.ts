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

/** What is left of `path` if it starts with this key, after a dot or in brackets. */
function pathAfter(key: string, path: string): string | undefined {
  const step = [`.${key}`, `[${key}]`, `["${key}"]`, `['${key}']`].find(
    (it) => path.startsWith(it) && ["", ".", "["].includes(path.charAt(it.length)),
  );
  return step === undefined ? undefined : path.slice(step.length);
}

function follow(value: unknown, path: string): unknown {
  if (path === "") return value;
  if (Array.isArray(value)) {
    const index = /^[.[](\d+)/.exec(path)?.[1] ?? "";
    const rest = Object.hasOwn(value, index) ? pathAfter(index, path) : undefined;
    return rest === undefined ? value : follow(value[Number(index)], rest);
  }
  if (!isObject(value)) return value;
  const longestFirst = Object.entries(value).sort(([a], [b]) => b.length - a.length);
  for (const [key, child] of longestFirst) {
    const rest = pathAfter(key, path);
    if (rest !== undefined) return follow(child, rest);
  }
  return undefined;
}

/**
 * The value at a path. A key that holds dots is found by trying the longest key first. A list stands for an item that is
 * not named by its index, so that a change to that item is never missed.
 */
export function valueAtPath(root: unknown, path: string): unknown {
  return follow(root, `.${path}`);
}
