// Makes a text that matches an RE2 pattern. Only the pattern's outline is read here: RE2 itself says which letters a
// class holds, and judges the result.
import { compilePattern } from "../../runtime/schema/pattern.js";

/** Gives an index below `count`. Always 0 gives short, plain texts. */
export type Pick = (count: number) => number;

export interface LengthLimits {
  readonly minLength?: number | undefined;
  readonly maxLength?: number | undefined;
}

/** The lengths of what a part can match, or of what is wanted from it. */
interface Span {
  readonly min: number;
  readonly max: number;
}

type Part = Span &
  (
    | { readonly is: "letter"; readonly letters: readonly string[] }
    | { readonly is: "sequence"; readonly parts: readonly Part[] }
    | { readonly is: "choice"; readonly parts: readonly Part[] }
    | { readonly is: "repeat"; readonly part: Part; readonly times: Span }
  );

const LONGEST = 4096;
const ATTEMPTS = 24;
const MAX_EXTRA_REPEATS = 3;
/** After this many parts, nothing more is repeated than must be. */
const MAX_FREE_PARTS = 2000;

/** Plainest first. */
const LETTERS = [
  ..."abcdefghijklmnopqrstuvwxyz1234567890ABCDEFGHIJKLMNOPQRSTUVWXYZ-._/:@+=,;!#$%&*?^~|<>()[]{}'\"`\\ \t\n\réÉαж中",
];

const CLASS = String.raw`\[\^?\]?(?:\[:\^?\w+:\]|\\[^]|[^\]])*\]`;
const ESCAPE = String.raw`\\Q[^]*?(?:\\E|$)|\\[pPx]\{[^}]*\}|\\[pP].|\\x..|\\[0-7]{1,3}|\\[^]`;
const OPENING = String.raw`\(\?P?<\w+>|\(\?[a-zA-Z-]*[:)]`;
const REPEAT = String.raw`(?:[*+?]|\{\d+(?:,\d*)?\})\??`;
const TOKEN = new RegExp(`${CLASS}|${ESCAPE}|${OPENING}|${REPEAT}|[^]`, "gu");
const IS_REPEAT = new RegExp(`^${REPEAT}$`);

function sum(numbers: readonly number[]): number {
  return numbers.reduce((total, number) => total + number, 0);
}

function sequenceOf(parts: readonly Part[]): Part {
  return { is: "sequence", parts, min: sum(parts.map(({ min }) => min)), max: sum(parts.map(({ max }) => max)) };
}

function choiceOf(parts: readonly Part[]): Part {
  const min = parts.reduce((least, part) => Math.min(least, part.min), Infinity);
  return { is: "choice", parts, min, max: parts.reduce((most, part) => Math.max(most, part.max), 0) };
}

function letterOf(letters: readonly string[]): Part {
  return { is: "letter", letters, min: 1, max: 1 };
}

function repeatOf(part: Part, token: string): Part {
  const [, least, comma, most] = /^\{(\d+)(,?)(\d*)/.exec(token) ?? [];
  const times =
    least === undefined
      ? { min: token.startsWith("+") ? 1 : 0, max: token.startsWith("?") ? 1 : Infinity }
      : { min: Number(least), max: comma ? Number(most || Infinity) : Number(least) };
  const max = part.max === 0 || times.max === 0 ? 0 : part.max * times.max;
  return { is: "repeat", part, times, min: part.min * times.min, max };
}

function atomOf(token: string): Part {
  if (/^([$^]|\\[AzbB])$/.test(token)) return sequenceOf([]);
  if (token.startsWith("\\Q")) return sequenceOf([...token.slice(2).replace(/\\E$/, "")].map((it) => letterOf([it])));
  if (!/^[[\\.]/.test(token)) return letterOf([token]);
  const coded = [...token.matchAll(/\\x(?:\{(\w+)\}|(\w\w))/g)].map(([, long, short = ""]) =>
    parseInt(long ?? short, 16),
  );
  const named = coded.filter((code) => code <= 0x10ffff).map((code) => String.fromCodePoint(code));
  const fits = compilePattern(`^${token}$`);
  return letterOf([...new Set([...LETTERS, ...token, ...named])].filter((letter) => fits?.(letter)));
}

/** Reads up to the end of the group that `tokens` is in. */
function readGroup(tokens: IterableIterator<string>): Part {
  const branches: Part[] = [];
  let parts: Part[] = [];
  for (const token of tokens) {
    if (token === ")") break;
    if (token === "|") {
      branches.push(sequenceOf(parts));
      parts = [];
    } else if (IS_REPEAT.test(token)) parts.push(repeatOf(parts.pop() ?? sequenceOf([]), token));
    else if (!token.startsWith("(")) parts.push(atomOf(token));
    // One that is closed already only sets flags.
    else if (!token.endsWith(")")) parts.push(readGroup(tokens));
  }
  return choiceOf([...branches, sequenceOf(parts)]);
}

/** Aims at `wanted`, and may miss it where the lengths that a part can have leave gaps. */
function write(root: Part, wanted: Span, pick: Pick): string[] {
  const letters: string[] = [];
  let partCount = 0;

  function addAll(parts: readonly Part[], { min, max }: Span): void {
    const start = letters.length;
    const maxAfter = parts.map(() => 0);
    for (let index = parts.length - 1; index > 0; index--) {
      maxAfter[index - 1] = (maxAfter[index] ?? 0) + (parts[index]?.max ?? 0);
    }
    let minAfter = sum(parts.map((part) => part.min));
    for (const [index, part] of parts.entries()) {
      minAfter -= part.min;
      const used = letters.length - start;
      add(part, { min: min - used - (maxAfter[index] ?? 0), max: max - used - minAfter });
    }
  }

  function add(part: Part, span: Span): void {
    partCount++;
    if (letters.length > LONGEST) return;
    if (part.is === "letter") letters.push(part.letters[pick(part.letters.length || 1)] ?? "");
    else if (part.is === "sequence") addAll(part.parts, span);
    else if (part.is === "choice") {
      const fitting = part.parts.filter(({ min, max }) => min <= span.max && max >= span.min);
      const options = fitting.length > 0 ? fitting : part.parts;
      add(options[pick(options.length)] as Part, span);
    } else if (part.max > 0) {
      const needed = span.min > 0 ? Math.max(1, Math.ceil(span.min / part.part.max)) : 0;
      const least = Math.min(Math.max(part.times.min, needed), part.times.max);
      const room = Math.min(part.times.max, Math.floor(span.max / Math.max(part.part.min, 1))) - least;
      const extra = room > 0 && partCount < MAX_FREE_PARTS ? pick(Math.min(room, MAX_EXTRA_REPEATS) + 1) : 0;
      addAll(Array<Part>(least + extra).fill(part.part), span);
    }
  }

  add(root, wanted);
  return letters;
}

/** Undefined if none was found, which does not prove that there is none. What is returned always fits. */
export function textMatching(pattern: string, limits: LengthLimits, pick: Pick): string | undefined {
  const matches = compilePattern(pattern);
  if (!matches) return undefined;
  const wanted = { min: limits.minLength ?? 0, max: Math.min(limits.maxLength ?? LONGEST, LONGEST) };
  const root = readGroup((pattern.match(TOKEN) ?? []).values());
  if (Math.max(root.min, wanted.min) > wanted.max) return undefined;
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    // Each attempt shifts the picks in its own way, so that even a constant `pick` tries something new.
    let shift = attempt;
    const letters = write(root, wanted, (count) => {
      shift = (shift * 48_271) % 2_147_483_647;
      return (pick(count) + shift) % count;
    });
    if (letters.length > wanted.max) continue;
    // An end that is not anchored can take what is missing.
    const [text, padding] = [letters.join(""), "a".repeat(Math.max(0, wanted.min - letters.length))];
    const found = [text + padding, padding + text].find((it) => [...it].length >= wanted.min && matches(it));
    if (found !== undefined) return found;
  }
  return undefined;
}
