// Kubernetes' order of versions: stable before beta before alpha, and within each the higher number.
import type { CrdVersion } from "../crd/model.js";

const STAGES = ["alpha", "beta", "stable"];

/** A name of any other form ranks below all of these. */
function rankOf({ name }: CrdVersion): { stage: number; major: number; minor: number } {
  const [, major, stage = "stable", minor = "0"] = /^v(\d+)(?:(alpha|beta)(\d+))?$/.exec(name) ?? [];
  if (major === undefined) return { stage: -1, major: 0, minor: 0 };
  return { stage: STAGES.indexOf(stage), major: Number(major), minor: Number(minor) };
}

function compare(one: CrdVersion, other: CrdVersion): number {
  const [a, b] = [rankOf(one), rankOf(other)];
  return a.stage - b.stage || a.major - b.major || a.minor - b.minor;
}

/** Of equals, the last. `versions` must not be empty. */
export function newestVersion(versions: readonly CrdVersion[]): CrdVersion {
  return versions.reduce((newest, version) => (compare(version, newest) >= 0 ? version : newest));
}
