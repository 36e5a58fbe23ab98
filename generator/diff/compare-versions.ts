// One version of a CRD against its old self.
import { isSubset, jsonEqual } from "../../runtime/core/json.js";
import { fieldOf } from "../../runtime/schema/schema.js";
import { compareSchemas } from "./compare-schemas.js";
import type { Definition, Version } from "./definition.js";
import { breaking, notable, type Verdict } from "./finding.js";
import { holdsUndeclared } from "./shape.js";
import { changeOf, otherDifferences } from "./verdicts.js";

const CLIENTS = ["writers", "readers"] as const;
const DISCOVERY_FIX = "Clients that name no version, such as kubectl get, may switch to it. Check that they can.";
const GRANT_FIX = "Check that RBAC gives it to those who need it.";

/** The versions that objects may be stored in. Only a cluster knows those that were the storage version earlier. */
export function storedVersionsOf({ storedVersions = [], versions }: Definition): string[] {
  return [...storedVersions, ...versions.filter(({ storage }) => storage).map(({ name }) => name)];
}

function withdrawn(old: Version, what: string, also = ""): Verdict {
  return old.deprecated
    ? notable(`The deprecated version ${what}.`, CLIENTS, `Check that no client still uses it.${also}`)
    : breaking(
        `The version ${what}, and was not deprecated.`,
        CLIENTS,
        "Serve it with deprecated: true for a release.",
      );
}

export function removedVersion(old: Version, crd: Definition): Verdict {
  if (storedVersionsOf(crd).includes(old.name)) {
    const fix = "Keep it until every object is rewritten in another version, and it has left status.storedVersions.";
    return breaking("The version was removed, but objects may be stored in it.", ["stored objects", ...CLIENTS], fix);
  }
  const unknown = crd.storedVersions ? "" : " Check with --from-cluster that no object is stored in it.";
  if (old.served) return withdrawn(old, "was removed", unknown);
  const fix = `Server-side apply fails on objects whose managedFields still name it: clean those first.${unknown}`;
  return notable("The version, which was not served, was removed.", ["stored objects", "writers"], fix);
}

function added({ storage, served }: Version): Verdict {
  if (storage) return storedTooSoon();
  if (served) return notable("The version is new.", CLIENTS, DISCOVERY_FIX);
  return notable("The version is new, and not served.", CLIENTS, "No client sees it until a release serves it.");
}

/** `crd` is the old CRD, and `old` is undefined if it lacks the version. */
export function compareVersion(old: Version | undefined, next: Version, crd: Definition): Verdict[] {
  if (!old) return [added(next)];
  const contents = [
    ...compareSubresources(old, next),
    ...compareSelectableFields(old, next),
    ...otherDifferences(old.rest, next.rest),
    ...compareSchemas(old.schema, next.schema),
  ];
  const wasInUse = old.served || storedVersionsOf(crd).includes(old.name);
  return [
    ...compareStanding(old, next),
    ...(wasInUse ? contents : contents.map((verdict): Verdict => ({ ...verdict, severity: "warning" }))),
  ];
}

function storedTooSoon(): Verdict {
  return breaking(
    "Storage moved to a version that is new in this release.",
    ["stored objects"],
    "The last release could not read what is stored, so there is no way back. Serve it now, and store it in the next.",
  );
}

function compareStanding(old: Version, next: Version): Verdict[] {
  const verdicts: Verdict[] = [];
  if (old.served && !next.served) verdicts.push(withdrawn(old, "is no longer served"));
  if (!old.served && next.served) verdicts.push(notable("The version is now served.", CLIENTS, DISCOVERY_FIX));
  if (!old.storage && next.storage) {
    const fix = "Objects stay in the old version until they are written. Rewrite them before you remove it.";
    verdicts.push(notable("Storage moved to this version.", ["stored objects"], fix));
  }
  if (old.deprecated !== next.deprecated) {
    const message = `The version is ${next.deprecated ? "now" : "no longer"} deprecated.`;
    verdicts.push(notable(message, CLIENTS, "Tell its users which version to use."));
  }
  return verdicts;
}

function compareSubresources(old: Version, next: Version): Verdict[] {
  const verdicts: Verdict[] = [];
  if (old.hasStatus && !next.hasStatus) {
    const fix = "Requests to /status will fail, and a status write will raise the generation. Keep it.";
    verdicts.push(breaking("The status subresource was removed.", CLIENTS, fix));
  }
  if (!old.hasStatus && next.hasStatus) {
    const message = "The status subresource was added.";
    const fix = "A status that is written with the object will be ignored. Move writers to /status in a new version.";
    const heldStatus = fieldOf(old.schema, "status") !== undefined || holdsUndeclared(old.schema);
    verdicts.push(heldStatus ? breaking(message, ["writers"], fix) : notable(message, ["writers"], GRANT_FIX));
  }
  if (!jsonEqual(old.scale, next.scale)) {
    const change = changeOf("The scale subresource", old.scale, next.scale);
    const fix = "Autoscalers and kubectl scale depend on it. Keep it as it was.";
    verdicts.push(
      isSubset(old.scale, next.scale) ? notable(change, ["writers"], GRANT_FIX) : breaking(change, CLIENTS, fix),
    );
  }
  return verdicts;
}

function compareSelectableFields({ selectableFields: old }: Version, { selectableFields: next }: Version): Verdict[] {
  const removed = (path: string): Verdict =>
    breaking(`The selectable field ${path} was removed.`, ["readers"], "Lists that select by it will fail. Keep it.");
  const added = (path: string): Verdict =>
    notable(`The selectable field ${path} was added.`, ["readers"], "Install the CRD before clients select by it.");
  return [
    ...old.filter((path) => !next.includes(path)).map(removed),
    ...next.filter((path) => !old.includes(path)).map(added),
  ];
}
