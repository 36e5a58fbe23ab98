// The type of a path to a field, for `once`. Only the path that was given is followed, so a large kind costs nothing.

/** Names joined by dots, or a list of names. The key of a map of text may hold dots in either form. */
export type FieldPath = string | readonly [string, ...string[]];

type Names<Path> = Path extends `${infer First}.${infer Rest}`
  ? [First, ...Names<Rest>]
  : Path extends string
    ? [Path]
    : Path;

/** True, or what is wrong. */
type Follow<T, Path, At extends string> = Path extends readonly [infer First extends string, ...infer Rest]
  ? unknown extends T
    ? true
    : NonNullable<T> extends readonly unknown[]
      ? `${At} is a list, and can only be named whole`
      : NonNullable<T> extends infer Holder extends object
        ? string extends keyof Holder
          ? Holder[string & keyof Holder] extends string | number | boolean | undefined
            ? true
            : Follow<Holder[First & keyof Holder], Rest, First>
          : First extends keyof Holder
            ? Follow<Holder[First], Rest, First>
            : `${At} has no field ${First}`
        : `${At} has no field ${First}`
  : true;

/** The path if `T` has such a field. Otherwise what is wrong, so that it stands in the compiler's error. */
type CheckedPath<T, Path> = Path extends FieldPath
  ? Follow<Omit<T, "apiVersion" | "kind" | "status">, Names<Path>, "this kind"> extends infer Verdict extends string
    ? Verdict
    : Path
  : never;

/** The first form lets the compiler keep the names of a path that is a list. The second takes `cond ? [path] : []`. */
export type CheckedPaths<T, Paths extends readonly FieldPath[]> =
  { readonly [Index in keyof Paths]: CheckedPath<T, Paths[Index]> } | readonly NoInfer<CheckedPath<T, Paths[number]>>[];
