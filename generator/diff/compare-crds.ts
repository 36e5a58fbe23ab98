import { compareText } from "../../runtime/core/json.js";
import { show } from "../../tooling/manifest/input-error.js";
import { compareSchemas } from "./compare-schemas.js";
import { compareVersion, removedVersion, storedVersionsOf } from "./compare-versions.js";
import type { Definition, Definitions, Version } from "./definition.js";
import { breaking, EVERYONE, type Finding, notable, type Verdict } from "./finding.js";
import { changeOf, otherDifferences, unjudged } from "./verdicts.js";
import { GAP_FIX, gapsAround } from "./version-gaps.js";

type Located = Verdict & { readonly version?: string; readonly field?: string };

/** Every difference but those in descriptions, by the CRD's name. */
export function compareCrds(old: Definitions, next: Definitions): Finding[] {
  const names = [...new Set([...old.keys(), ...next.keys()])].sort(compareText);
  return names.flatMap((crd) =>
    compareCrd(old.get(crd), next.get(crd)).map(({ severity, version, field, message, harms, fix }) => ({
      severity,
      crd,
      version: version ?? null,
      field: field || null,
      message,
      harms,
      fix,
    })),
  );
}

function compareCrd(old: Definition | undefined, next: Definition | undefined): Located[] {
  if (!next) {
    return [
      breaking("The CRD was removed.", EVERYONE, "Deleting a CRD deletes its objects. Keep it until none is left."),
    ];
  }
  if (!old) {
    return [
      notable("The CRD is new.", ["writers", "readers"], "Install it before its clients, and give them access."),
      ...disagreements(next, []).map((it): Located => ({ ...it, severity: "warning" })),
    ];
  }
  return [...compareIdentity(old, next), ...compareVersions(old, next), ...newDisagreements(old, next)];
}

function compareIdentity(old: Definition, next: Definition): Verdict[] {
  const verdicts: Verdict[] = [];
  for (const key of ["scope", "kind"] as const) {
    if (old[key] === next[key]) continue;
    const fix = "The server refuses this update. Make a CRD with another name, and move the objects.";
    verdicts.push(breaking(changeOf(`The ${key}`, old[key], next[key]), EVERYONE, fix));
  }
  if (old.neverPrunes !== next.neverPrunes) {
    const change = changeOf("spec.preserveUnknownFields", old.neverPrunes, next.neverPrunes);
    const fix = "Undeclared fields will be pruned. First check that the schema declares all that objects hold.";
    verdicts.push(old.neverPrunes ? breaking(change, EVERYONE, fix) : unjudged(change));
  }
  for (const name of old.shortNames.filter((it) => !next.shortNames.includes(it))) {
    const fix = "Scripts may give it to kubectl. Keep it.";
    verdicts.push(breaking(`The short name ${show(name)} was removed.`, ["writers", "readers"], fix));
  }
  for (const name of next.shortNames.filter((it) => !old.shortNames.includes(it))) {
    verdicts.push(notable(`The short name ${show(name)} was added.`, ["readers"], "Check that no other kind has it."));
  }
  const attachedByOthers = old.storedVersions
    ? Object.keys(old.attachments).filter((key) => !Object.hasOwn(next.attachments, key))
    : [];
  return [
    ...verdicts,
    ...otherDifferences(old.rest, next.rest),
    ...otherDifferences(old.attachments, next.attachments, attachedByOthers),
  ];
}

function compareVersions(old: Definition, next: Definition): Located[] {
  const names = new Set([...old.versions, ...next.versions].map(({ name }) => name));
  return [...names].flatMap((version) => {
    const before = old.versions.find(({ name }) => name === version);
    const after = next.versions.find(({ name }) => name === version);
    const verdicts = after ? compareVersion(before, after, old) : [removedVersion(before as Version, old)];
    return verdicts.map((verdict) => ({ ...verdict, version }));
  });
}

/** Versions that disagreed already are no change, and `generate` warns of them. */
function newDisagreements(old: Definition, next: Definition): Located[] {
  const stored = storedVersionsOf(old);
  const found = disagreements(next, stored);
  if (found.length === 0) return [];
  const identity = ({ version, field, message }: Located): string => JSON.stringify([version, field, message]);
  const known = new Set(disagreements(old, stored).map(identity));
  return found.filter((it) => !known.has(identity(it)));
}

/** How the storage version differs from those that are served, or that may still have objects `stored`. */
function disagreements({ versions, isConverted }: Definition, stored: readonly string[]): Located[] {
  const storage = versions.find((version) => version.storage);
  if (isConverted || !storage) return [];
  const others = versions.filter((it) => it !== storage && (it.served || stored.includes(it.name)));
  return others.flatMap((other) => {
    const gaps = gapsAround(storage, [other]);
    const lost = gaps.map(({ version, field, reason }) => ({
      ...breaking(`It ${reason}. With no conversion, its data is lost.`, EVERYONE, GAP_FIX),
      version,
      field,
    }));
    // In the order of their names, so that a move of storage between the two is no new difference.
    const [first, second] = compareText(other.name, storage.name) < 0 ? [other, storage] : [storage, other];
    const fields = new Set(compareSchemas(first.schema, second.schema).map(({ field }) => field));
    for (const { field } of gaps) fields.delete(field);
    const differs = notable(
      `Its schema differs from that in ${first.name}, and there is no conversion.`,
      ["writers", "readers"],
      "A value written in one version may be invalid, or get another default, in the other. Make them the same.",
    );
    return [...lost, ...[...fields].map((field) => ({ ...differs, version: second.name, field }))];
  });
}
