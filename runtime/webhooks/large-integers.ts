const MAY_HOLD_ONE = /\d{16}\s*[,}\]]/;
const NUMBER_OR_QUOTE = /"|-?\d[\d.eE+-]*/g;
const INT64 = /^-?[1-9]\d{15,18}$/;

function endOfString(text: string, opening: number): number {
  for (let at = text.indexOf('"', opening + 1); at >= 0; at = text.indexOf('"', at + 1)) {
    let slashes = 0;
    while (text[at - 1 - slashes] === "\\") slashes++;
    if (slashes % 2 === 0) return at + 1;
  }
  return text.length;
}

/** Replaces each integer past 2^53 in a JSON text. */
function replaceLarge(text: string, replace: (digits: string) => string): string {
  if (!MAY_HOLD_ONE.test(text)) return text;
  const tokens = new RegExp(NUMBER_OR_QUOTE);
  const parts: string[] = [];
  let copied = 0;
  for (let match = tokens.exec(text); match; match = tokens.exec(text)) {
    const [token] = match;
    if (token === '"') tokens.lastIndex = endOfString(text, match.index);
    else if (INT64.test(token) && !Number.isSafeInteger(Number(token))) {
      parts.push(text.slice(copied, match.index), replace(token));
      copied = tokens.lastIndex;
    }
  }
  return parts.join("") + text.slice(copied);
}

/** The next number further from zero. */
function beyond(value: number): number {
  const bits = new DataView(new ArrayBuffer(8));
  bits.setFloat64(0, value);
  bits.setBigUint64(0, bits.getBigUint64(0) + 1n);
  return bits.getFloat64(0);
}

/**
 * JSON for one request, which keeps the digits of integers past 2^53 wherever user code moves them.
 * Each is read as the nearest number that no other one has taken, and that number is written as its digits.
 */
export class LargeIntegers {
  readonly #standIns = new Map<string, number>();
  readonly #digits = new Map<number, string>();
  /** By a rounding, the last stand-in that was given for it. */
  readonly #lastGiven = new Map<number, number>();

  parse(text: string): unknown {
    return JSON.parse(replaceLarge(text, (digits) => String(this.#standInFor(digits))));
  }

  stringify(value: unknown): string {
    const text = JSON.stringify(value);
    return this.#digits.size === 0 ? text : replaceLarge(text, (digits) => this.#digits.get(Number(digits)) ?? digits);
  }

  #standInFor(digits: string): number {
    const known = this.#standIns.get(digits);
    if (known !== undefined) return known;
    let standIn = this.#lastGiven.get(Number(digits)) ?? Number(digits);
    while (this.#digits.has(standIn)) standIn = beyond(standIn);
    this.#lastGiven.set(Number(digits), standIn);
    this.#standIns.set(digits, standIn);
    this.#digits.set(standIn, digits);
    return standIn;
  }
}
