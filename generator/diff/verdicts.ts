// The verdicts that several checks share.
import { jsonEqual, type JsonObject, own } from "../../runtime/core/json.js";
import { show } from "../../tooling/manifest/input-error.js";
import { breaking, notable, type Verdict } from "./finding.js";

export function changeOf(name: string, old: unknown, next: unknown): string {
  if (old === undefined) return `${name} ${show(next)} was added.`;
  if (next === undefined) return `${name} ${show(old)} was removed.`;
  return `${name} changed from ${show(old)} to ${show(next)}.`;
}

/** A value that was valid may now be refused. */
export function stricter(message: string): Verdict {
  return breaking(
    message,
    ["stored objects", "writers"],
    "Accept what was valid before, or make the change in a new version.",
  );
}

/** Every value that was valid still is, and others are too. */
export function looser(message: string): Verdict {
  return notable(message, ["readers"], "Check that readers cope with values that were refused before.");
}

export function unjudged(message: string): Verdict {
  return notable(message, ["writers", "readers"], "No check judges this difference. Check that it is meant.");
}

/** A warning for each key that differs and that no check has `judged`, so that no difference is silent. */
export function otherDifferences(old: object, next: object, judged: readonly string[] = [], prefix = ""): Verdict[] {
  const keys = [...new Set([...Object.keys(old), ...Object.keys(next)])].filter((key) => !judged.includes(key));
  return keys.sort().flatMap((key) => {
    const before = own(old as JsonObject, key);
    const after = own(next as JsonObject, key);
    return jsonEqual(before, after) ? [] : [unjudged(changeOf(prefix + key, before, after))];
  });
}
