// One request through an admission webhook, with no server.
import { systemClock } from "../../runtime/core/clock.js";
import { cloneJson, type JsonObject } from "../../runtime/core/json.js";
import { formatLine } from "../../runtime/core/log-format.js";
import { loggerFrom } from "../../runtime/core/logger.js";
import type { Init, Kind, ObjectInit, Stored } from "../../runtime/resource/kind.js";
import type { ObjectRef } from "../../runtime/resource/metadata.js";
import { type Selector, selectorMatcher } from "../../runtime/resource/selector.js";
import { describeProblem } from "../../runtime/schema/problem.js";
import type { User } from "../../runtime/webhooks/admission/context-types.js";
import type {
  AdmissionRequest,
  AdmissionResult,
  AdmissionEnvironment,
} from "../../runtime/webhooks/admission/context.js";
import type { Admission } from "../../runtime/webhooks/admission/define.js";
import type { AdmissionDefinition } from "../../runtime/webhooks/admission/definition.js";
import { GivenCrds } from "../../tooling/simulation/given-crds.js";
import { GivenObjects } from "../../tooling/simulation/given-objects.js";

/** Options of `admit`. */
export interface AdmitOptions<K extends Kind> {
  /** The stored object, which makes the request an update. */
  readonly old?: Init<K> | undefined;
  /** Asks `validateDelete` about the object instead. */
  readonly delete?: boolean | undefined;
  /** What `ctx.get` and `ctx.list` find. The namespace defaults to the object's. */
  readonly objects?: readonly ObjectInit[] | undefined;
  /** Files and folders, or CRDs as objects. The schema then defaults the object, and checks it before `validate`. */
  readonly crds?: readonly (string | object)[] | undefined;
  readonly user?: Partial<User> | undefined;
  readonly dryRun?: boolean | undefined;
}

/** What a webhook said. */
export interface AdmitRecord<K extends Kind> {
  readonly allowed: boolean;
  /** As `mutate` left it. */
  readonly object: Stored<K>;
  /** Each `ctx.invalid` as `field: message`, and each `ctx.deny`. */
  readonly errors: string[];
  readonly warnings: string[];
  /** What it logged, one readable line each. */
  readonly logs: string[];
}

function readerOf(objects: GivenObjects): AdmissionEnvironment["reader"] {
  const list = (kind: Kind, { namespace, labelSelector }: { namespace?: string; labelSelector?: Selector }): object => {
    const selects = selectorMatcher(labelSelector);
    return { items: objects.all(kind, namespace).filter(({ metadata }) => selects(metadata.labels)) };
  };
  return {
    get: (kind: Kind, ref: ObjectRef) => objects.get(kind, ref),
    list,
  } as unknown as AdmissionEnvironment["reader"];
}

function kindAmong({ name, reads }: AdmissionDefinition, { apiVersion, kind }: ObjectInit): Kind {
  const found = reads.find((it) => it.apiVersion === apiVersion && it.kind === kind);
  if (found) return found;
  throw new TypeError(
    `The webhook "${name}" does not read ${apiVersion} ${kind}. Add it to reads, and make each object with its class.`,
  );
}

function errorsIn({ problems, denials }: AdmissionResult): string[] {
  return [...problems.map(({ field, message }) => `${field}: ${message}`), ...denials];
}

/** Runs `mutate` twice and then `validate`, as for one write. It rejects if a handler throws, or if the second `mutate` changes anything. */
export async function admit<K extends Kind>(
  { definition }: Admission<K>,
  given: NoInfer<Init<K>>,
  options: NoInfer<AdmitOptions<K>> = {},
): Promise<AdmitRecord<K>> {
  const { mutateTwice, validate } = await import("../../runtime/webhooks/admission/judge.js");
  const { updatable } = await import("../../runtime/webhooks/admission/immutable/updatable.js");
  const { kind } = definition;
  const logs: string[] = [];
  const logger = loggerFrom((level, message, fields) =>
    logs.push(`${level} ${formatLine(message, { ...fields, requestID: undefined })}`),
  );
  const crds = await GivenCrds.read(options.crds, kind, (message) => logger.warn(message));
  const objects = new GivenObjects(given.metadata?.namespace ?? "default", systemClock.now());
  for (const it of options.objects ?? []) {
    const its = kindAmong(definition, it);
    objects.put(its, await crds.existing(its, objects.completed(its, it)));
  }
  const environment = { reader: readerOf(objects), logger, signal: () => AbortSignal.timeout(definition.timeoutMs) };
  const stored = options.delete ? given : options.old;
  const old = stored && (await crds.existing(kind, objects.completed(kind, stored)));
  const { name, namespace } = objects.completed(kind, given).metadata;
  const operation = options.delete ? "DELETE" : old ? "UPDATE" : "CREATE";
  const request: AdmissionRequest = {
    uid: "admit",
    operation,
    name,
    namespace,
    userInfo: options.user,
    dryRun: options.dryRun,
    oldObject: old,
  };
  const record = (object: object, errors: string[], warnings: string[]): AdmitRecord<K> => ({
    allowed: errors.length === 0,
    errors,
    warnings,
    logs,
    object: object as Stored<K>,
  });
  if (old && options.delete) {
    const said = await validate(definition, request, environment);
    return record(old, errorsIn(said), said.warnings);
  }

  const sent = cloneJson<JsonObject>({
    ...(given as object),
    apiVersion: kind.apiVersion,
    kind: kind.kind,
    metadata: { ...given.metadata, namespace },
  });
  const write = { ...request, object: crds.defaulted(kind, sent) };
  const asked = await mutateTwice(definition, write, environment);
  const mutated = await updatable(asked, kind, write, () => Promise.resolve(crds.schemaOf(kind)));
  if (errorsIn(mutated).length > 0) return record(mutated.object, errorsIn(mutated), mutated.warnings);
  const checked = await crds.write(kind, objects.completed(kind, mutated.object), {
    old,
    toStatus: false,
    isApply: false,
  });
  if (checked.errors.length > 0) return record(mutated.object, checked.errors.map(describeProblem), mutated.warnings);
  const said = await validate(definition, { ...request, object: cloneJson(checked.stored) }, environment);
  return record(checked.stored, errorsIn(said), [...mutated.warnings, ...said.warnings]);
}
