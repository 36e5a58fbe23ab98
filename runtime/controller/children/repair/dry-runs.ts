// Asks the server what it has against an object.
// Promise: nothing is stored, and one repair asks a bounded number of times.
import type { Client } from "../../../client/client.js";
import { ApiError, findApiError, type StatusCause } from "../../../core/errors.js";
import { digest, type JsonObject, valueAt } from "../../../core/json.js";
import { isInvalid } from "../../../core/predicates.js";
import { type Kind, sameKind } from "../../../resource/kind.js";
import { type ObjectMeta, type StoredObject, withoutServerFields } from "../../../resource/metadata.js";
import { dryRunCreate } from "../../../workloads/strategies/replace-steps.js";
import { type Path, without } from "./object-paths.js";

const MAX_DRY_RUNS = 80;
const SERVICE = { apiVersion: "v1", kind: "Service" };
const APPLIED_METADATA = ["labels", "annotations", "ownerReferences", "finalizers"];

export type ValidationErrors = readonly StatusCause[];

/** Ends a repair that will remove nothing. Its message says why, and quotes no value. */
export class UnprovenRepair extends Error {}

export function validationErrorsIn(error: unknown): ValidationErrors {
  return findApiError(error)?.causes ?? [];
}

/** A validation error without its indexes, which a removal shifts. */
export function sortOf(cause: StatusCause): string {
  // Every rule of a CRD has the same reason, and many have the same field.
  return `${placeOf(cause)} ${cause.reason === "FieldValueInvalid" ? cause.message?.split(": ").at(-1) : ""}`;
}

/** The same, without its words, which a rule may make from the values. */
export function placeOf({ field = "", reason = "" }: StatusCause): string {
  return `${field.replace(/\[\d+\]/g, "[]")} ${reason}`;
}

/** Tests whether a validation error is of the same sort as one of these. */
export function among(validationErrors: ValidationErrors, sort = sortOf): (cause: StatusCause) => boolean {
  const sorts = new Set(validationErrors.map(sort));
  return (cause) => sorts.has(sort(cause));
}

export class DryRuns {
  readonly #client: Client;
  readonly #kind: Kind;
  readonly #live: StoredObject;
  readonly #answers = new Map<string, ValidationErrors>();

  constructor(client: Client, kind: Kind, live: StoredObject) {
    // The server's warnings would be about objects that nobody has asked for.
    this.#client = client.derive({}, { onWarning: () => undefined });
    this.#kind = kind;
    this.#live = live;
  }

  /** As an update of the live object. It has no guard, since a status that keeps changing would fail each one. */
  update(object: JsonObject): Promise<ValidationErrors> {
    const live = this.#live as StoredObject & JsonObject;
    const content = Object.keys({ ...live, ...object }).filter((key) => key !== "metadata" && key !== "status");
    const paths = [...content.map((key) => [key]), ...APPLIED_METADATA.map((key) => ["metadata", key])];
    const body = paths.flatMap((steps) => {
      const path = steps.map((step) => `/${step.replaceAll("~", "~0").replaceAll("/", "~1")}`).join("");
      const value = valueAt(object, steps);
      if (value !== undefined) return [{ op: "add", path, value }];
      return valueAt(live, steps) === undefined ? [] : [{ op: "remove", path }];
    });
    return this.#ask(body, () => this.#client.patch(this.#kind, live.metadata, { type: "json", body, dryRun: true }));
  }

  /** As a new object, to which no rule about the old one applies. */
  create({ status: _status, ...object }: JsonObject): Promise<ValidationErrors> {
    const fresh = without(object, sameKind(this.#kind, SERVICE) ? allocatedIn(object) : []);
    const body = { ...fresh, metadata: withoutServerFields(fresh.metadata as ObjectMeta) };
    return this.#ask(body, () => dryRunCreate(this.#client, this.#kind, body));
  }

  async #ask(question: object, send: () => Promise<unknown>): Promise<ValidationErrors> {
    const key = digest(question);
    const known = this.#answers.get(key);
    if (known) return known;
    if (this.#answers.size >= MAX_DRY_RUNS) {
      throw new UnprovenRepair(`${MAX_DRY_RUNS} dry runs did not show what clashes`);
    }
    const answer = await send().then(() => [], validationErrorsOrThrow);
    this.#answers.set(key, answer);
    return answer;
  }
}

/** A webhook or a quota refuses with 400 or 403. A refusal that names no cause still counts as one. */
function validationErrorsOrThrow(error: unknown): ValidationErrors {
  if (isInvalid(error) && validationErrorsIn(error).length > 0) return validationErrorsIn(error);
  if (error instanceof ApiError && [400, 403, 422].includes(error.code)) return [{}];
  throw error;
}

/** The live Service holds these. The server would refuse a new one for them, before it looked at anything else. */
function allocatedIn(service: JsonObject): Path[] {
  const spec = service.spec as { clusterIP?: string; ports?: unknown[] } | undefined;
  const addresses = spec?.clusterIP === "None" ? [] : ["clusterIP", "clusterIPs"];
  return [
    ...[...addresses, "healthCheckNodePort"].map((key) => ["spec", key]),
    ...(spec?.ports ?? []).map((_, index) => ["spec", "ports", index, "nodePort"]),
  ];
}
