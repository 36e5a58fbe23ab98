// Says why a text is not the YAML that its author meant.
import { type Event, EVENT_ID, SCALAR_STYLE, type YAMLException } from "js-yaml";
import { FileError, show } from "./input-error.js";
import { COMPLEX_KEY } from "./kubectl-schema.js";
import { tooDeep } from "./limits.js";
import { lineCounter } from "./lines.js";

export const HELM_FIX =
  "This looks like a Helm template. Render it first: helm template CHART --include-crds | kubewright generate -";

const ODD_SPACE = "[\u00a0\u2007\u202f]";
const SPACE_FIX = "This line has a no-break space, which YAML takes for a letter. Replace it with a plain space.";
const COMMENT_FIX = "YAML and JSON have no // comments. In YAML, start one with #.";

/** What text pasted from a page, a chat or another language brings along. */
const PASTED = [
  { line: /\0/, fix: "It has null bytes, as UTF-16 does. Save the file as UTF-8." },
  { line: /^ {0,3}(```|~~~)/, fix: "This is a Markdown fence. Remove it, and the one that goes with it." },
  { line: new RegExp(`^[ -]*${ODD_SPACE}|:${ODD_SPACE}`), fix: SPACE_FIX },
  { line: /^\s*\/\/|[,{[\]}"] *\/\/ /, fix: COMMENT_FIX },
];

/** The parser notices a fault on its line, or on one of the next few. */
const LINES_LOOKED_BACK = 3;

/** `knownLine` overrides the parser's mark. */
export function explainYamlError(error: YAMLException, text: string, file: string, knownLine?: number): FileError {
  const lines = text.split(/\r\n?|\n/);
  const index = Math.min(knownLine === undefined ? (error.mark?.line ?? 0) : knownLine - 1, lines.length - 1);
  if (error.reason.includes("maxDepth")) return tooDeep(file, index + 1);
  const blame = (at: number, fix: string): FileError =>
    new FileError(file, at + 1, `${show(lines[at]?.trim())}. ${fix}`);
  const action = /^\s*(- |[\w./-]+: )?\{\{/;
  const templated = lines.findIndex(
    (line, at) => (at <= index + 1 || error.reason === COMPLEX_KEY) && action.test(line),
  );
  if (templated >= 0) return blame(templated, HELM_FIX);
  const nearby = [...lines.keys()].filter((at) => at <= index && lines[at]?.trim()).slice(-1 - LINES_LOOKED_BACK);
  for (const at of nearby.reverse()) {
    const cause = PASTED.find(({ line }) => line.test(lines[at] ?? ""));
    if (cause) return blame(at, cause.fix);
  }
  const near = show(lines[index]?.trim() ?? "");
  const fix = "Check the indentation, brackets and quotes on this line and those above it.";
  return new FileError(file, index + 1, `not valid YAML or JSON: ${error.reason}, at ${near}. ${fix}`);
}

const SWALLOWED = [
  { scalar: new RegExp(`^-?${ODD_SPACE}|^[\\w./-]+:${ODD_SPACE}|^\\S+${ODD_SPACE}+$`), fix: SPACE_FIX },
  { scalar: /^(\S+\s+)?\/\/ /, fix: COMMENT_FIX },
];
const MAY_SWALLOW = new RegExp(`${ODD_SPACE}|(^|\\s)// `);

/** The same pasted text can also parse, as part of a key or a value. Each cause is named at its first place. */
export function pastedTextWarnings(events: readonly Event[], source: string, file: string): string[] {
  if (!MAY_SWALLOW.test(source)) return [];
  const plain = events
    .filter((event) => event.type === EVENT_ID.SCALAR)
    .filter(({ style }) => style === SCALAR_STYLE.PLAIN);
  return SWALLOWED.flatMap(({ scalar, fix }) => {
    const found = plain.find(({ valueStart, valueEnd }) => scalar.test(source.slice(valueStart, valueEnd)));
    if (!found) return [];
    const length = scalar.exec(source.slice(found.valueStart, found.valueEnd))?.[0].length ?? 1;
    return [`${file}:${lineCounter(source)(found.valueStart + length - 1)}: ${fix}`];
  });
}
