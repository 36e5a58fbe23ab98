import { RE2JS } from "re2js";

/** Tests texts in linear time, with Go's syntax. Undefined if the pattern cannot be read. */
export function compilePattern(pattern: string): ((text: string) => boolean) | undefined {
  try {
    const compiled = RE2JS.compile(pattern);
    return (text) => compiled.test(text);
  } catch {
    return undefined;
  }
}
