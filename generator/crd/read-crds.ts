import { digest, firstDifference, formatPath, type JsonObject, valueAt } from "../../runtime/core/json.js";
import { findManifestFiles, readLimited, readObjects } from "../../tooling/manifest/files.js";
import { InputError, show } from "../../tooling/manifest/input-error.js";
import { parseObjects } from "../../tooling/manifest/parse.js";
import type { Crd } from "./model.js";
import { isCrd, readCrd } from "./read-crd.js";

export const STDIN = "-";

export interface Reporter {
  warn(message: string): void;
  progress(message: string): void;
}

/** The objects of one input. */
export interface Source {
  /** For messages. */
  readonly name: string;
  /** False for standard input and a cluster, which cannot be read again later. */
  readonly onDisk: boolean;
  read(): Promise<JsonObject[]>;
}

export async function fileSources(inputs: readonly string[], reporter: Reporter): Promise<Source[]> {
  const warn = (message: string): void => reporter.warn(message);
  const files = await findManifestFiles(inputs.filter((input) => input !== STDIN));
  const sources = files.map((name): Source => ({ name, onDisk: true, read: () => readObjects(name, warn) }));
  if (inputs.includes(STDIN)) {
    const name = "standard input";
    sources.push({
      name,
      onDisk: false,
      read: async () => parseObjects(await readLimited(process.stdin, name), name, warn),
    });
  }
  return sources;
}

async function conflict(crd: Crd, source: Source, earlier: Source): Promise<InputError> {
  const again = earlier.onDisk ? await earlier.read() : [];
  const other = again.find((object) => isCrd(object) && valueAt(object, ["metadata", "name"]) === crd.name);
  const path = other && firstDifference(other.spec, crd.manifest.spec);
  const values = path && [other, crd.manifest].map(({ spec }) => show(valueAt(spec, path))).join(" in one, and ");
  const where = path ? ` ${formatPath(["spec", ...path])} is ${values} in the other.` : "";
  return new InputError(`${crd.name} is defined differently in ${earlier.name} and ${source.name}.${where} Keep one.`);
}

/** Yields each distinct CRD and keeps none, so that memory follows the largest file and not the sum. */
export async function* readCrds(
  sources: readonly Source[],
  reporter: Reporter,
): AsyncGenerator<{ crd: Crd; source: Source }> {
  // A fingerprint costs as much as parsing, so it is taken only of what cannot be read again.
  const seen = new Map<string, { source: Source; fingerprint: string | undefined }>();
  const kinds = new Map<string, string>();
  for (const [index, source] of sources.entries()) {
    reporter.progress(`Reading ${index + 1} of ${sources.length}: ${source.name}`);
    for (const manifest of (await source.read()).filter(isCrd)) {
      const crd = readCrd(manifest, source.name, (message) => reporter.warn(message));
      const earlier = seen.get(crd.name);
      if (earlier) {
        earlier.fingerprint ??= digest(
          (await earlier.source.read()).find((it) => isCrd(it) && valueAt(it, ["metadata", "name"]) === crd.name)?.spec,
        );
        if (earlier.fingerprint !== digest(manifest.spec)) throw await conflict(crd, source, earlier.source);
        continue;
      }
      seen.set(crd.name, { source, fingerprint: source.onDisk ? undefined : digest(manifest.spec) });
      const rival = kinds.get(`${crd.group}/${crd.kind}`);
      if (rival) {
        throw new InputError(`${source.name}: ${crd.name} and ${rival} both have the kind ${crd.kind}. Rename one.`);
      }
      kinds.set(`${crd.group}/${crd.kind}`, crd.name);
      yield { crd, source };
    }
  }
}
