import type { Inherited } from "../resource/schema-types.js";

/** A mutable value that no schema has checked yet, so that any field may be absent. */
export type Unchecked<T> =
  T extends Inherited<"constructor">
    ? T
    : T extends readonly (infer Item)[]
      ? Unchecked<Item>[]
      : T extends object
        ? { -readonly [Key in keyof T]?: Unchecked<T[Key]> | undefined }
        : T;

/** Takes a value of `T` or of `Unchecked<T>`, or any mix of the two. */
export type Incomplete<T> =
  T extends Inherited<"constructor">
    ? T
    : T extends readonly (infer Item)[]
      ? readonly Incomplete<Item>[]
      : T extends object
        ? { readonly [Key in keyof T]?: Incomplete<T[Key]> | undefined }
        : T;
