// Times and durations as Go reads and writes them, to the nanosecond. A reader gives undefined for what Go refuses.
import { giveUp } from "./failures.js";
import { type Duration, fitsInt64, type Timestamp } from "./values.js";

export const MILLISECOND = 1_000_000n;
export const SECOND = 1000n * MILLISECOND;
export const MINUTE = 60n * SECOND;
export const HOUR = 60n * MINUTE;

const GO_UNITS = new Map([
  ["ns", 1n],
  ["us", 1000n],
  ["\u00b5s", 1000n],
  ["\u03bcs", 1000n],
  ["ms", MILLISECOND],
  ["s", SECOND],
  ["m", MINUTE],
  ["h", HOUR],
]);
const LOOSE_UNITS: readonly (readonly [RegExp, bigint])[] = [
  [/^(ns$|nano)/, 1n],
  [/^([u\u00b5]s$|micro)/, 1000n],
  [/^(ms$|milli)/, MILLISECOND],
  [/^(s$|sec)/, SECOND],
  [/^(m$|min)/, MINUTE],
  [/^(hr?$|hour)/, HOUR],
  [/^(d$|day)/, 24n * HOUR],
  [/^(wk?$|week)/, 7n * 24n * HOUR],
];
const LONGEST_DURATION_TEXT = 256;
const TIME = /^(\d{4}-\d\d-\d\d)T(\d\d?):(\d\d):(\d\d)(?:[.,](\d+))?(?:Z|([+-])(\d\d):(\d\d))$/;

/** Such as `1h30m`. */
export function readDuration(text: string): Duration | undefined {
  if (text.length > LONGEST_DURATION_TEXT) giveUp("it reads a very long duration");
  const unsigned = text.replace(/^[-+]/, "");
  if (unsigned === "0") return { type: "duration", nanos: 0n };
  let total = 0n;
  let length = 0;
  for (const [part, whole = "", fraction = "", name = ""] of unsigned.matchAll(/(\d*)(?:\.(\d*))?([^\d.]+)/gy)) {
    const unit = GO_UNITS.get(name);
    if (unit === undefined || whole + fraction === "") return undefined;
    // Go works the fraction out in floating point.
    const digits = fraction.slice(0, 18);
    total += BigInt(whole) * unit + BigInt(Math.trunc(Number(digits) * (Number(unit) / Number(`1e${digits.length}`))));
    length += part.length;
  }
  const nanos = text.startsWith("-") ? -total : total;
  return length > 0 && length === unsigned.length && fitsInt64(nanos) ? { type: "duration", nanos } : undefined;
}

/** `format: duration` also takes such as `3 days`, and passes over whatever else is in the text. */
export function readLooseDuration(text: string): Duration | undefined {
  const strict = readDuration(text);
  if (strict) return strict;
  const terms: bigint[] = [];
  for (const [, count = "", word = ""] of text.matchAll(/(\d+)[\t\n\f\r ]*([A-Za-z\u00b5]+)/g)) {
    if (!fitsInt64(BigInt(count))) return undefined;
    const unit = LOOSE_UNITS.find(([names]) => names.test(word.toLowerCase()))?.[1];
    if (unit !== undefined) terms.push(BigInt(count) * unit);
  }
  if (terms.length === 0) return undefined;
  const total = terms.reduce((sum, term) => sum + term);
  return { type: "duration", nanos: BigInt.asIntN(64, total) };
}

export function readDate(text: string): Timestamp | undefined {
  const midnight = new Date(/^\d{4}-\d\d-\d\d$/.test(text) ? text : NaN);
  // JavaScript rolls February 30 over into March.
  if (midnight.getUTCDate() !== Number(text.slice(8))) return undefined;
  return { type: "timestamp", nanos: BigInt(midnight.getTime()) * MILLISECOND, offsetMinutes: 0 };
}

/** RFC 3339. */
export function readTimestamp(text: string): Timestamp | undefined {
  const [, day = "", hours = "", minutes = "", seconds = "", fraction = "", sign, zoneHours = "0", zoneMinutes = "0"] =
    TIME.exec(text) ?? [];
  const date = readDate(day);
  if (!date || Number(hours) > 23 || Number(minutes) > 59 || Number(seconds) > 59) return undefined;
  if (Number(zoneHours) > 24 || Number(zoneMinutes) > 60) return undefined;
  const offsetMinutes = (Number(zoneHours) * 60 + Number(zoneMinutes)) * (sign === "-" ? -1 : 1);
  const clock = BigInt(hours) * HOUR + BigInt(minutes) * MINUTE + BigInt(seconds) * SECOND;
  const nanos = date.nanos + clock + BigInt(fraction.slice(0, 9).padEnd(9, "0")) - BigInt(offsetMinutes) * MINUTE;
  return { type: "timestamp", nanos, offsetMinutes };
}

/** `format: date-time` also takes a time with no zone, and the empty text. */
export function readDateTime(text: string): Timestamp | undefined {
  return text === "" ? readDate("1970-01-01") : (readTimestamp(text) ?? readTimestamp(`${text}Z`));
}

/** Rounds down, also before 1970. */
export function wholeUnits(nanos: bigint, unit: bigint): bigint {
  return nanos / unit - (nanos % unit < 0n ? 1n : 0n);
}

/** A date whose UTC fields are what a clock in that zone shows. */
export function wallClock({ nanos }: Timestamp, offsetMinutes: number): Date {
  return new Date(Number(wholeUnits(nanos, MILLISECOND)) + offsetMinutes * 60_000);
}

function fractionOf(nanos: bigint): string {
  return `.${String(nanos).padStart(9, "0")}`.replace(/\.?0*$/, "");
}

export function writeTimestamp(time: Timestamp): string {
  const { nanos, offsetMinutes } = time;
  const distance = new Date(Math.abs(offsetMinutes) * 60_000).toISOString().slice(11, 16);
  const zone = offsetMinutes === 0 ? "Z" : `${offsetMinutes < 0 ? "-" : "+"}${distance}`;
  const fraction = fractionOf(nanos - wholeUnits(nanos, SECOND) * SECOND);
  return wallClock(time, offsetMinutes).toISOString().slice(0, 19) + fraction + zone;
}

/** In seconds, such as `90.5s`. */
export function writeDuration({ nanos }: Duration): string {
  const seconds = Number(nanos / SECOND) + Number(nanos % SECOND) / 1e9;
  // JavaScript would write the smallest with an exponent.
  const digits = Math.abs(seconds) < 1e-6 ? seconds.toFixed(9).replace(/\.?0*$/, "") : String(seconds);
  return `${digits}s`;
}
