// Keeps a CRD whose versions disagree from being released by accident.
import { own } from "../../../runtime/core/json.js";
import { InputError } from "../../../tooling/manifest/input-error.js";
import type { Config } from "../../../runtime/operator/config.js";
import type { Crd } from "../../../generator/crd/model.js";
import { unevenDefaults } from "../../../generator/diff/uneven-defaults.js";
import { type Gap, GAP_FIX, lossesOf, versionsInUse } from "../../../generator/diff/version-gaps.js";
import { CONFIG_FILE } from "../../../generator/emit/layout.js";

/** `isConverted` says whether the project has a conversion for it. */
export function assertVersionsAgree(crd: Crd, isConverted: boolean, { intendedDifferences }: Config): void {
  const intended = own(intendedDifferences, crd.name) ?? [];
  const unintended = (gaps: readonly Gap[]): Gap[] => gaps.filter(({ field }) => !intended.includes(field));
  const versions = versionsInUse(crd);
  const losses = unintended(isConverted ? [] : lossesOf(crd));
  const defaults = unintended(
    versions.flatMap((first, index) => versions.slice(index + 1).flatMap((second) => unevenDefaults(first, second))),
  );
  const fields = [...new Set([...losses, ...defaults].map(({ field }) => field))];
  if (fields.length === 0) return;
  const section = (heading: string, gaps: readonly Gap[], fix: string): string[] =>
    gaps.length > 0 ? [`${crd.name} ${heading}:`, ...gaps.map(({ field, reason }) => `  ${field} ${reason}`), fix] : [];
  const lines = [
    ...section("has no conversion, so data would be lost between its versions", losses, GAP_FIX),
    ...section(
      "has uneven defaults, so a value would depend on the version that a client uses",
      defaults,
      "Give each field the same default in every version.",
    ),
    `If that is intended, say so in ${CONFIG_FILE}: intendedDifferences: { "${crd.name}": ${JSON.stringify(fields)} }`,
  ];
  throw new InputError(lines.join("\n"));
}
