// The one place where a CRD's text becomes source code.

/** A string, number, boolean or JSON structure as a TypeScript literal. */
export function literal(value: unknown): string {
  return escapeInvisible(JSON.stringify(value));
}

/** For code in which such characters can stand only inside string literals. */
export function escapeInvisible(code: string): string {
  return code.replace(/[\u007f-\u009f\u2028\u2029\u202a-\u202e\u2066-\u2069]/g, unicodeEscape);
}

function unicodeEscape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

export function isIdentifier(text: string): boolean {
  return /^[A-Za-z_$][\w$]*$/.test(text);
}

export function propertyKey(key: string): string {
  return isIdentifier(key) ? key : literal(key);
}

/** A value as an expression, with bare keys where they are allowed. */
export function expression(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(expression).join(", ")}]`;
  if (typeof value !== "object" || value === null) return literal(value);
  const members = Object.entries(value)
    .filter(([, item]) => item !== undefined)
    // Only a computed `__proto__` makes an ordinary property.
    .map(([key, item]) => `${key === "__proto__" ? '["__proto__"]' : propertyKey(key)}: ${expression(item)}`);
  return members.length > 0 ? `{ ${members.join(", ")} }` : "{}";
}

// Control characters and bidirectional overrides, which can make code read other than it runs.
// eslint-disable-next-line no-control-regex -- They are what it looks for.
const INVISIBLE = /[\u0000-\u0008\u000b-\u001f\u007f-\u009f\u202a-\u202e\u2066-\u2069]/g;

/** Text that cannot end its comment, or act as a tag such as `@internal` or `@ts-ignore`. */
export function commentText(text: string): string {
  return text
    .replace(/\r\n?|[\u2028\u2029]/g, "\n")
    .replace(INVISIBLE, " ")
    .replaceAll("*/", "*\\/")
    .replace(/(^|[\s*/{])@(?=\w)/g, "$1\\@")
    .trim();
}

/** Lines that have been through `commentText`, as a JSDoc block with its line break. */
export function docBlock(lines: readonly string[], indent: string): string {
  if (lines.length === 0) return "";
  if (lines.length === 1) return `${indent}/** ${lines[0]} */\n`;
  return `${indent}/**\n${lines.map((line) => `${indent} * ${line}`.trimEnd()).join("\n")}\n${indent} */\n`;
}

export function docComment(text: string, indent: string): string {
  const safe = commentText(text);
  return docBlock(safe ? safe.split("\n") : [], indent);
}

/** `warm-pool` becomes `WarmPool`. Letters after the first of each word keep their case. */
export function pascalCase(text: string): string {
  return text
    .split(/[^A-Za-z0-9]+/)
    .map((word) => word.charAt(0).toUpperCase() + word.slice(1))
    .join("");
}
