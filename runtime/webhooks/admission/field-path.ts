// The path to a field of an admitted object, such as `spec.ports[0].name`. Only the path that was given is followed.
import { isObject, valueAt } from "../../core/json.js";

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

/** The value at a path. A key that holds dots is found by trying the longest key first. */
export function valueAtPath(root: unknown, path: string): unknown {
  const steps = path.replace(/\[(\d+)\]/g, ".$1").split(".");
  let value = root;
  for (let start = 0; start < steps.length;) {
    let end = steps.length;
    while (end > start + 1 && !(isObject(value) && Object.hasOwn(value, steps.slice(start, end).join(".")))) end--;
    value = valueAt(value, [steps.slice(start, end).join(".")]);
    start = end;
  }
  return value;
}
