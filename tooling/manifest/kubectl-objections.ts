// Finds YAML that we can read, and that kubectl refuses or reads in another way.
import { type Event, EVENT_ID, SCALAR_STYLE } from "js-yaml";
import { lineCounter } from "./lines.js";

export interface Objection {
  readonly line: number;
  readonly severity: "error" | "warning";
  readonly message: string;
}

interface Form {
  readonly pattern: RegExp;
  readonly severity: Objection["severity"];
  readonly where: "anywhere" | "outside quotes" | "in double quotes";
  explain(found: string): string;
}

const hexOf = (character: string): string => character.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0");

const asLineBreak = (found: string): string =>
  `kubectl takes the character U+${hexOf(found)} for a line break. Remove it, or write "\\u${hexOf(found)}".`;

// kubectl splits a file at `---` before it parses, and only `\n` starts a line there.
const FORMS: readonly Form[] = [
  {
    pattern: /(?<![^\n])%(?:YAML|TAG)\s/g,
    severity: "error",
    where: "outside quotes",
    explain: () => "kubectl refuses a YAML directive. Remove this line.",
  },
  {
    pattern: /(?<![^\n])---[ \t]*[^\s#]/g,
    severity: "error",
    where: "anywhere",
    explain: () => "kubectl refuses anything but a comment after ---. Move the rest to the next line.",
  },
  {
    pattern: /(?<![^\n])\.\.\.(?=\s)(?:\s|#[^\n]*\n)+(?!---)[^\s#]/g,
    severity: "warning",
    where: "outside quotes",
    explain: () => "kubectl ignores what follows ..., up to the next ---. Write --- here.",
  },
  {
    pattern: /[\u007f-\u0084\u0086-\u009f\ufffe\uffff]/g,
    severity: "error",
    where: "anywhere",
    explain: (found) => `kubectl refuses the character U+${hexOf(found)}. Remove it, or write "\\u${hexOf(found)}".`,
  },
  { pattern: /[\u0085\u2028\u2029](?=[^\s#])/g, severity: "error", where: "outside quotes", explain: asLineBreak },
  { pattern: /[\u0085\u2028\u2029](?= )/g, severity: "warning", where: "outside quotes", explain: asLineBreak },
  {
    pattern: /\\(?:\/|u[dD][89a-fA-F][\da-fA-F]{2})(?<=[^\\](?:\\\\)*\\(?:\/|u....))/g,
    severity: "error",
    where: "in double quotes",
    explain: (found) => `kubectl refuses the escape ${found} in YAML. Write the character itself.`,
  },
];

const QUOTES = { none: 0, single: 1, double: 2 } as const;

/** Which quotes each character of the source is in. */
function quotesOf(events: readonly Event[], source: string): Uint8Array {
  const quotes = new Uint8Array(source.length);
  for (const event of events) {
    if (event.type !== EVENT_ID.SCALAR) continue;
    if (event.style === SCALAR_STYLE.SINGLE_QUOTED) quotes.fill(QUOTES.single, event.valueStart, event.valueEnd);
    if (event.style === SCALAR_STYLE.DOUBLE_QUOTED) quotes.fill(QUOTES.double, event.valueStart, event.valueEnd);
  }
  return quotes;
}

/** Each form is named at its first place. */
export function kubectlObjections(events: readonly Event[], source: string): Objection[] {
  return FORMS.filter(({ pattern }) => source.search(pattern) >= 0).flatMap((form) => {
    const quotes = quotesOf(events, source);
    const wanted = form.where === "in double quotes" ? QUOTES.double : QUOTES.none;
    for (const { index, 0: found } of source.matchAll(form.pattern)) {
      if (form.where === "anywhere" || quotes[index] === wanted) {
        return [{ line: lineCounter(source)(index), severity: form.severity, message: form.explain(found) }];
      }
    }
    return [];
  });
}
