// The formats that an API server checks. It ignores every other one.
import { own } from "../core/json.js";
import { parseDuration } from "../resource/duration.js";
import { isCidr, isEmail, isHostname, isIPv4Format, isMac, isPlainIPv6, isRequestUri } from "./address-formats.js";
import { isDnsLabel, isDnsSubdomain } from "./names.js";

/** Undefined if we cannot tell. */
export type FormatTest = (text: string) => boolean | undefined;

const matching =
  (pattern: RegExp): FormatTest =>
  (text) =>
    pattern.test(text);

function uuid(version: string, variant: string): FormatTest {
  const hex = "[0-9a-f]";
  return matching(new RegExp(`^${hex}{8}-?${hex}{4}-?${version}${hex}{3}-?${variant}${hex}{3}-?${hex}{12}$`, "i"));
}

function isDate(text: string): boolean {
  if (!/^\d{4}-\d\d-\d\d$/.test(text)) return false;
  const time = Date.parse(text);
  return !Number.isNaN(time) && new Date(time).toISOString().startsWith(text);
}

function isDateTime(text: string): boolean {
  const [date = "", time = ""] = text.toLowerCase().split("t", 2);
  return isDate(date) && /^([01]\d|2[0-3]):[0-5]\d:[0-5]\d(.\d+)?(z|[+-]\d\d:\d\d)$/.test(time);
}

const SPOKEN_UNIT = /^((ns|us|µs|ms|s|m|hr?|d|wk?)$|nano|micro|milli|sec|min|hour|day|week)/;

/** Go's syntax, or any text with a number and a unit in it, such as `3 days`. */
function isDuration(text: string): boolean {
  const terms = [...text.matchAll(/(?<!\d)(\d+)[ \t\n\f\r]*([A-Za-zµ]+)/g)];
  if (terms.some(([, digits]) => Number(digits) >= 2 ** 63)) return false;
  return terms.some(([, , unit = ""]) => SPOKEN_UNIT.test(unit.toLowerCase())) || parseDuration(text) !== undefined;
}

function weightedSum(digits: string, weigh: (digit: number, index: number) => number): number {
  return [...digits].reduce((sum, digit, index) => sum + weigh(digit === "X" ? 10 : Number(digit), index), 0);
}

function isIsbn10(text: string): boolean {
  const digits = text.replace(/[\s-]/g, "");
  return /^\d{9}[\dX]$/.test(digits) && weightedSum(digits, (digit, index) => digit * (index + 1)) % 11 === 0;
}

function isIsbn13(text: string): boolean {
  const digits = text.replace(/[\s-]/g, "");
  return /^\d{13}$/.test(digits) && weightedSum(digits, (digit, index) => digit * (index % 2 ? 3 : 1)) % 10 === 0;
}

const CARD_ISSUERS =
  /^(4\d{12}(\d{3})?|(5[1-5]\d\d|6011|65\d\d)\d{12}|3[47]\d{13}|3(0[0-5]|[68]\d)\d{11}|(2131|1800|35\d{3})\d{11})$/;

function isCreditCard(text: string): boolean {
  const digits = text.replace(/\D/g, "");
  const luhn = (digit: number, index: number): number =>
    (digits.length - index) % 2 === 0 ? 2 * digit - (digit > 4 ? 9 : 0) : digit;
  return CARD_ISSUERS.test(digits) && weightedSum(digits, luhn) % 10 === 0;
}

function isRgbColor(text: string): boolean {
  const channels = /^rgb\((.*)\)$/s.exec(text)?.[1]?.split(",", 4) ?? [];
  return channels.length === 3 && channels.every((it) => /^(0|[1-9]\d*)$/.test(it.trim()) && Number(it) <= 255);
}

const ANY_HEX = "[0-9a-f]";

/** By name without hyphens, as the server looks them up. */
const FORMATS: Readonly<Record<string, FormatTest>> = {
  bsonobjectid: matching(/^[0-9a-f]{24}$/i),
  byte: (text) => text.length % 4 === 0 && /^[A-Za-z0-9+/]+={0,2}$/.test(text),
  cidr: isCidr,
  creditcard: isCreditCard,
  date: isDate,
  datetime: isDateTime,
  duration: isDuration,
  email: isEmail,
  hexcolor: matching(/^#?([0-9a-f]{3}){1,2}$/i),
  hostname: isHostname,
  ipv4: isIPv4Format,
  ipv6: isPlainIPv6,
  isbn: (text) => isIsbn10(text) || isIsbn13(text),
  isbn10: isIsbn10,
  isbn13: isIsbn13,
  mac: isMac,
  password: () => true,
  rgbcolor: isRgbColor,
  ssn: matching(/^\d{3}[- ]\d\d[- ]\d{4}$/),
  uri: isRequestUri,
  uuid: uuid(ANY_HEX, ANY_HEX),
  uuid3: uuid("3", ANY_HEX),
  uuid4: uuid("4", "[89ab]"),
  uuid5: uuid("5", "[89ab]"),
};

/** Undefined for a format that the server ignores. */
export function formatTest(format: string | undefined): FormatTest | undefined {
  return format ? own(FORMATS, format.replaceAll("-", "")) : undefined;
}

const NEWER_FORMATS: Readonly<Record<string, FormatTest>> = {
  "k8s-long-name": isDnsSubdomain,
  "k8s-short-name": isDnsLabel,
};

/** For the formats that only servers after 1.34 check. */
export function newerFormatTest(format = ""): FormatTest | undefined {
  return own(NEWER_FORMATS, format);
}
