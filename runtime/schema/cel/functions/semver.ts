import { fail, giveUp } from "../failures.js";
import { compareVersions } from "../order.js";
import type { Semver } from "../values.js";
import { readUint } from "./conversions.js";
import { type Overload, overload } from "./overload.js";

const VERSION = /^(\d+)\.(\d+)\.(\d+)(?:-([\dA-Za-z.-]+))?(?:\+([\dA-Za-z.-]+))?$/;
const LONGEST = 1000;

function readPart(text: string): bigint | string | undefined {
  if (!/^\d*$/.test(text)) return text;
  return /^0./.test(text) ? undefined : readUint(text);
}

/** Drops a leading `v` and leading zeros, and fills in a missing minor or patch. */
function normalize(text: string): string {
  const [major = "", minor = "0", ...rest] = text.replace(/^v/, "").split(".");
  const parts = [major, minor, rest.length > 0 ? rest.join(".") : "0"];
  const withoutZeros = (part: string): string => part.replace(/^0+/, "").replace(/^(?!\d)/, "0");
  return parts.map((part) => (part.length > 1 ? withoutZeros(part) : part)).join(".");
}

function read(text: string, isLoose: boolean): Semver | undefined {
  if (text.length > LONGEST) giveUp("it reads a very long version");
  const [, major = "", minor = "", patch = "", pre, build] = VERSION.exec(isLoose ? normalize(text) : text) ?? [];
  const release = [major, minor, patch].map(readPart);
  const prerelease = pre?.split(".").map(readPart) ?? [];
  if ([...release, ...prerelease].includes(undefined) || build?.split(".").includes("")) return undefined;
  return {
    type: "semver",
    release: release as [bigint, bigint, bigint],
    prerelease: prerelease as (bigint | string)[],
  };
}

function toSemver(text: string, isLoose: boolean): Semver {
  return read(text, isLoose) ?? fail(`${JSON.stringify(text)} is no semantic version`);
}

export const SEMVER: readonly Overload[] = [
  overload("semver", ["string"], (text) => toSemver(text, false)),
  overload("semver", ["string", "bool"], toSemver),
  overload("isSemver", ["string"], (text) => read(text, false) !== undefined),
  overload("isSemver", ["string", "bool"], (text, isLoose) => read(text, isLoose) !== undefined),
  overload(".major", ["semver"], ({ release }) => BigInt.asIntN(64, release[0])),
  overload(".minor", ["semver"], ({ release }) => BigInt.asIntN(64, release[1])),
  overload(".patch", ["semver"], ({ release }) => BigInt.asIntN(64, release[2])),
  overload(".isGreaterThan", ["semver", "semver"], (a, b) => compareVersions(a, b) > 0),
  overload(".isLessThan", ["semver", "semver"], (a, b) => compareVersions(a, b) < 0),
  overload(".compareTo", ["semver", "semver"], (a, b) => BigInt(compareVersions(a, b))),
];
