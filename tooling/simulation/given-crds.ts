// The CRDs of one `reconcileOnce` or `admit`, which default and refuse resources as the server would.
import { cloneJson, type JsonObject, valueAt } from "../../runtime/core/json.js";
import { isBuiltIn, type Kind } from "../../runtime/resource/kind.js";
import type { StoredObject } from "../../runtime/resource/metadata.js";
import { checkResource, isError, type Write } from "../../runtime/schema/check-resource.js";
import { type VersionSchema, versionSchemasOf } from "../../runtime/schema/crd.js";
import { applyDefaults } from "../../runtime/schema/defaults.js";
import { UNKNOWN_FIELD } from "../../runtime/schema/faults.js";
import { describeProblem, type Problem } from "../../runtime/schema/problem.js";
import type { JsonSchema } from "../../runtime/schema/schema.js";
import { definitionsIn } from "../control-plane/install-crds.js";

interface WriteOf {
  readonly old: StoredObject | undefined;
  readonly toStatus: boolean;
  readonly isApply: boolean;
}

interface ServedVersion extends VersionSchema {
  readonly plural: string;
}

interface Outcome {
  readonly stored: StoredObject;
  readonly errors: readonly Problem[];
}

export class GivenCrds {
  /** By the CRD's name. */
  readonly #versions = new Map<unknown, readonly ServedVersion[]>();
  readonly #note: (message: string) => void;

  /** `note` hears of dropped fields, and of whatever could not be checked. */
  static async read(
    inputs: readonly (string | object)[] | undefined,
    subject: Kind,
    note: (message: string) => void,
  ): Promise<GivenCrds> {
    const manifests = (await definitionsIn(inputs ?? [])) as unknown as JsonObject[];
    const crds = new GivenCrds(note);
    for (const manifest of manifests) crds.install(manifest);
    if (inputs && !isBuiltIn(subject) && !crds.#versionOf(subject)) {
      throw new TypeError(`No CRD in crds serves ${subject.apiVersion} ${subject.kind}. Add its path.`);
    }
    return crds;
  }

  private constructor(note: (message: string) => void) {
    this.#note = note;
  }

  /** As discovery would give them. */
  get kinds(): Kind[] {
    return [...this.#versions.values()]
      .flat()
      .map(({ apiVersion, kind, plural, isNamespaced, hasStatusSubresource }) => {
        const status = hasStatusSubresource && { statusShape: { subresource: true } };
        return { apiVersion, kind, plural, scope: isNamespaced ? "Namespaced" : "Cluster", ...status } as Kind;
      });
  }

  /** It takes the place of an earlier CRD of its name. */
  install(crd: object): void {
    const plural = String(valueAt(crd, ["spec", "names", "plural"]));
    const served = versionSchemasOf(crd as JsonObject).filter(({ isServed }) => isServed);
    this.#versions.set(
      valueAt(crd, ["metadata", "name"]),
      served.map((version) => ({ ...version, plural })),
    );
  }

  /** A copy with its defaults, and unchecked. */
  defaulted(kind: Kind, object: JsonObject): JsonObject {
    const copy = cloneJson(object);
    applyDefaults(copy, this.#versionOf(kind)?.schema ?? {});
    return copy;
  }

  /** What a write would store, and why the server would refuse it. A kind with no CRD here passes as it is. */
  async write(kind: Kind, object: StoredObject, { old, toStatus, isApply }: WriteOf): Promise<Outcome> {
    const version = this.#versionOf(kind);
    if (!version) return { stored: object, errors: [] };
    const write: Write = old && toStatus ? { old: { ...old }, subresource: "status" } : { old: old && { ...old } };
    const { stored, problems } = await checkResource(version, { ...object }, write);
    // Only an apply is refused for an unknown field. Any other write loses it.
    const errors = problems.filter((it) => isError(it) && (isApply || !it.message.startsWith(UNKNOWN_FIELD)));
    for (const problem of errors.length > 0 ? [] : problems) this.#note(`${kind.kind}: ${describeProblem(problem)}`);
    const { resourceVersion } = object.metadata;
    return {
      stored: { ...stored, metadata: { ...(stored.metadata as object), resourceVersion } } as StoredObject,
      errors,
    };
  }

  /** An object that a test says exists, with its defaults. It throws if no server could be holding it. */
  async existing(kind: Kind, object: StoredObject): Promise<StoredObject> {
    const version = this.#versionOf(kind);
    if (!version) return object;
    // Its status counts too, though a create would not have set it.
    const { stored, problems } = await checkResource({ ...version, hasStatusSubresource: false }, { ...object });
    const errors = problems.filter(isError).map((problem) => `\n  ${describeProblem(problem)}`);
    if (errors.length > 0) {
      throw new TypeError(`The server would refuse the ${kind.kind} ${object.metadata.name}:${errors.join("")}`);
    }
    for (const problem of problems) this.#note(`${kind.kind}: ${describeProblem(problem)}`);
    return stored as unknown as StoredObject;
  }

  schemaOf(kind: Kind): JsonSchema | undefined {
    return this.#versionOf(kind)?.schema;
  }

  #versionOf({ apiVersion, kind }: Kind): VersionSchema | undefined {
    return [...this.#versions.values()].flat().find((it) => it.apiVersion === apiVersion && it.kind === kind);
  }
}
