import type { Budget } from "../budget.js";
import { fail, giveUp } from "../failures.js";
import {
  HOUR,
  MILLISECOND,
  MINUTE,
  readDuration,
  readTimestamp,
  SECOND,
  wallClock,
  wholeUnits,
  writeDuration,
  writeTimestamp,
} from "../time-text.js";
import { type Duration, fitsInt64, type Timestamp } from "../values.js";
import { type Overload, overload } from "./overload.js";

/** The start of the year 1, which is Go's zero time. */
export const EARLIEST = -62_135_596_800n * SECOND;
const YEAR_10000 = 253_402_300_800n * SECOND;
const STEPS_PER_ZONE = 500;

function durationOf(nanos: bigint): Duration {
  return fitsInt64(nanos) ? { type: "duration", nanos } : fail("integer overflow");
}

function shifted(time: Timestamp, by: bigint): Timestamp {
  const nanos = time.nanos + by;
  return nanos >= EARLIEST && nanos < YEAR_10000 ? { ...time, nanos } : fail("timestamp overflow");
}

function offsetNameOf(timeZone: string, date: Date): string {
  try {
    const format = new Intl.DateTimeFormat("en", { timeZone, timeZoneName: "longOffset" });
    // Intl ignores case and has aliases of its own, so only its own spelling is sure to be the server's.
    const isExact = format.resolvedOptions().timeZone === timeZone;
    return isExact ? format.format(date).replace(/^.*GMT/, "") || "+00:00" : "";
  } catch {
    return "";
  }
}

function offsetIn(zone: string, time: Timestamp, budget: Budget): number {
  const isNamed = !zone.includes(":");
  if (isNamed) budget.spend(STEPS_PER_ZONE);
  const offset = isNamed ? offsetNameOf(zone, wallClock(time, 0)) : zone;
  const [, sign, hours, minutes] =
    /^([-+]?)([01]?\d|2[0-3]):([0-5]\d)$/.exec(offset) ?? giveUp("it uses a time zone that is not known here");
  return (Number(hours) * 60 + Number(minutes)) * (sign === "-" ? -1 : 1);
}

function dayOfYear(date: Date): number {
  const newYear = new Date(date).setUTCMonth(0, 1);
  return (date.getTime() - newYear) / 86_400_000;
}

const CALENDAR: Readonly<Record<string, (date: Date) => number>> = {
  ".getFullYear": (date) => date.getUTCFullYear(),
  ".getMonth": (date) => date.getUTCMonth(),
  ".getDate": (date) => date.getUTCDate(),
  ".getDayOfMonth": (date) => date.getUTCDate() - 1,
  ".getDayOfWeek": (date) => date.getUTCDay(),
  ".getDayOfYear": dayOfYear,
  ".getHours": (date) => date.getUTCHours(),
  ".getMinutes": (date) => date.getUTCMinutes(),
  ".getSeconds": (date) => date.getUTCSeconds(),
  ".getMilliseconds": (date) => date.getUTCMilliseconds(),
};
const UNITS = { ".getHours": HOUR, ".getMinutes": MINUTE, ".getSeconds": SECOND, ".getMilliseconds": MILLISECOND };

function refuse(type: string): never {
  return fail(`type conversion error from 'string' to 'google.protobuf.${type}'`);
}

export function addDurations(a: Duration, b: Duration): Duration {
  return durationOf(a.nanos + b.nanos);
}

export const TIME: readonly Overload[] = [
  overload("duration", ["string"], (text) => readDuration(text) ?? refuse("Duration")),
  overload("timestamp", ["string"], (text) => shifted(readTimestamp(text) ?? refuse("Timestamp"), 0n)),
  overload("timestamp", ["int"], (seconds) =>
    shifted({ type: "timestamp", nanos: 0n, offsetMinutes: 0 }, seconds * SECOND),
  ),
  overload("int", ["timestamp"], ({ nanos }) => wholeUnits(nanos, SECOND)),
  overload("int", ["duration"], ({ nanos }) => nanos),
  overload("string", ["timestamp"], writeTimestamp),
  overload("string", ["duration"], writeDuration),
  overload("_+_", ["duration", "duration"], addDurations),
  overload("_+_", ["timestamp", "duration"], (time, { nanos }) => shifted(time, nanos)),
  overload("_+_", ["duration", "timestamp"], ({ nanos }, time) => shifted(time, nanos)),
  overload("_-_", ["duration", "duration"], (a, b) => durationOf(a.nanos - b.nanos)),
  overload("_-_", ["timestamp", "timestamp"], (a, b) => durationOf(a.nanos - b.nanos)),
  overload("_-_", ["timestamp", "duration"], (time, { nanos }) => shifted(time, -nanos)),
  ...Object.entries(UNITS).map(([name, unit]) => overload(name, ["duration"], ({ nanos }) => nanos / unit)),
  ...Object.entries(CALENDAR).flatMap(([name, read]) => [
    overload(name, ["timestamp"], (time) => BigInt(read(wallClock(time, 0)))),
    overload(name, ["timestamp", "string"], (time, zone, budget) =>
      BigInt(read(wallClock(time, offsetIn(zone, time, budget)))),
    ),
  ]),
];
