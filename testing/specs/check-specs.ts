import { hasInventory } from "../../runtime/controller/define/definition.js";
import { discoverKind } from "../../runtime/client/discovery.js";
import type { JsonObject } from "../../runtime/core/json.js";
import { type Kind, resourceName } from "../../runtime/resource/kind.js";
import { CustomResourceDefinition } from "../../runtime/resource/kinds.generated.js";
import { versionSchemasOf } from "../../runtime/schema/crd.js";
import type { JsonSchema } from "../../runtime/schema/schema.js";
import { progressOf } from "../progress.js";
import { contentOf, readSample, type Sample } from "../samples.js";
import { withSandbox } from "../sandbox.js";
import { type Case, pickCases } from "./cases.js";
import { type Change, changesTo, isWithin, withChanges } from "./changes.js";
import { describeSpecs } from "./describe-specs.js";
import { CASE_VARIABLE, SEED_VARIABLE, type SpecCheckOptions, type SpecCheckReport } from "./options.js";
import { Finding, Properties } from "./properties.js";
import { NotAllowed } from "./trial.js";

type Step = () => Promise<void>;

/** By field that was tried: whether a change of it alone made a difference. */
type Effects = Map<string, boolean>;

interface Survey {
  /** A built-in kind has none, so only `values` and the sample's own fields change it. */
  readonly schema: JsonSchema;
  /** Whether the sample has an object that all sandboxes would share. */
  readonly hasSharedObject: boolean;
}

function survey(kind: Kind, { others }: Sample, options: SpecCheckOptions): Promise<Survey> {
  return withSandbox(async ({ client }) => {
    const crd = await client.get(CustomResourceDefinition, { name: resourceName(kind) });
    const versions = crd ? versionSchemasOf(crd as unknown as JsonObject) : [];
    const kinds = await Promise.all(others.map((it) => discoverKind(client, it.apiVersion ?? "", it.kind ?? "")));
    return {
      schema: versions.find(({ apiVersion }) => apiVersion === kind.apiVersion)?.schema ?? {},
      hasSharedObject: kinds.some((it) => it?.scope === "Cluster"),
    };
  }, options);
}

function withLines(error: unknown, lines: readonly string[]): unknown {
  return error instanceof Finding ? new Finding([error.message, ...lines].join("\n"), []) : error;
}

/** What we made up was passed on as it is, and the server has rules for it that the CRD lacks. */
function isOurOwnSlip(error: unknown, changes: readonly Change[]): boolean {
  const refusal = error instanceof Finding ? error.refusal : undefined;
  return changes.some(({ isInvented, path }) => isInvented && refusal?.includes(`.${String(path.at(-1))}`));
}

/** A case of several changes that fails, or is not allowed, is tried again with fewer. False if none was allowed. */
async function tryCase(properties: Properties, effects: Effects, { from, changes }: Case): Promise<boolean> {
  const to = withChanges(from, changes);
  try {
    await properties.pathIndependence(from, to);
    for (const change of changes) {
      const matters =
        effects.get(change.field) === true || (await properties.differ(from, withChanges(from, [change])));
      if (!effects.get(change.field)) effects.set(change.field, matters);
    }
    return true;
  } catch (error) {
    if (!(error instanceof Finding || error instanceof NotAllowed)) throw error;
    const singles = changes.length > 1 ? changes.map((change) => [change]) : [];
    const pairs =
      changes.length > 2 && error instanceof Finding ? changes.map((_, index) => changes.toSpliced(index, 1)) : [];
    let wasTried = false;
    for (const fewer of [...singles, ...pairs]) {
      if (await tryCase(properties, effects, { from, changes: fewer })) wasTried = true;
    }
    if (error instanceof NotAllowed || isOurOwnSlip(error, changes)) return wasTried;
    throw withLines(error, describeSpecs(properties.kind, [from, to], changes));
  }
}

/** It rejects with the failure of the earliest step, so that the same seed always gives the same one. */
async function runSteps(steps: ReadonlyMap<number, Step>, concurrency: number, seed: number): Promise<void> {
  const waiting = [...steps];
  const noteTried = progressOf("cases", steps.size);
  const failures = new Map<number, unknown>();
  const work = async (): Promise<void> => {
    for (let next = waiting.shift(); next && failures.size === 0; next = waiting.shift()) {
      const [number, step] = next;
      await step().then(noteTried, (error: unknown) => failures.set(number, error));
    }
  };
  await Promise.all(Array.from({ length: concurrency }, work));
  if (failures.size === 0) return;
  const number = Math.min(...failures.keys());
  const error = failures.get(number);
  const replay = `To replay it alone, run: ${SEED_VARIABLE}=${seed} ${CASE_VARIABLE}=${number} npm test`;
  throw error instanceof Finding ? new Error(`${error.message}\n${replay}`) : error;
}

function assertKnownFields(options: SpecCheckOptions, content: JsonObject, schema: JsonSchema): void {
  const known = [...changesTo(content, schema, { values: options.values }).fields];
  const unknown =
    Object.keys(options.values ?? {}).find((field) => !known.includes(field)) ??
    options.fixed?.find((field) => !known.some((it) => isWithin(it, field) || isWithin(field, it)));
  if (unknown) {
    throw new TypeError(
      `checkSpecs finds no field ${unknown}. Write it as in spec.ports[].name, and give its object in the sample.`,
    );
  }
}

function assertWhole(name: string, value: number | undefined, least: number): void {
  if (value === undefined || (Number.isInteger(value) && value >= least)) return;
  throw new TypeError(`For checkSpecs, ${name} must be a whole number of at least ${least}.`);
}

/**
 * Tries specs close to the sample, and needs no assertion. Going from one to another must end as a fresh resource does, and
 * so must going back. No valid spec may make the code throw anything but a `TerminalError`, or send what the server refuses.
 * Each other object of the sample may come late or go, and the resource may be deleted and made again.
 */
export async function checkSpecs(options: SpecCheckOptions): Promise<SpecCheckReport> {
  const { controllers, cases = 20, seed = Number(process.env[SEED_VARIABLE] ?? 1) } = options;
  const kind = controllers[0]?.kind;
  if (!kind) throw new TypeError("checkSpecs needs a controller.");
  const only = process.env[CASE_VARIABLE] ? Number(process.env[CASE_VARIABLE]) : undefined;
  assertWhole("cases", cases, 0);
  assertWhole("seed", seed, 0);
  assertWhole("concurrency", options.concurrency, 1);
  assertWhole(CASE_VARIABLE, only, 1);
  const sample = await readSample(kind, options.sample);
  const a = contentOf(sample.subject);
  const { schema, hasSharedObject } = await survey(kind, sample, options);
  assertKnownFields(options, a, schema);
  const properties = new Properties(options, sample);
  const ofSample = <T>(work: Promise<T>): Promise<T> =>
    work.catch((error: unknown) => Promise.reject(withLines(error, describeSpecs(kind.kind, [a])) as Error));
  const { ending, hasDoneWork } = await ofSample(properties.fresh(a, "spec A")).catch((error: unknown) => {
    throw error instanceof NotAllowed
      ? new Error(`Fill in ${sample.source}. The server refuses it as it is: ${error.message}`)
      : error;
  });
  if (!hasDoneWork) {
    const why = "why" in ending ? ending.why : ending.unready;
    throw new Error(
      `Nothing can be tested, because no run of the sample gets its work done: ${why}. Add what it needs to ${sample.source}.`,
    );
  }

  const picked = pickCases(a, (content) => changesTo(content, schema, options).changes, cases, seed);
  const effects: Effects = new Map();
  const tried: boolean[] = [];
  const all: Step[] = [
    ...picked.map((it) => async () => void tried.push(await tryCase(properties, effects, it))),
    ...sample.others.map((object) => () => ofSample(properties.dependency(a, object))),
    () => ofSample(properties.madeAgain(a)),
  ];
  const steps = new Map(
    all.map((step, index) => [index + 1, step] as const).filter(([number]) => !only || number === only),
  );
  const mayShare = controllers.some(
    ({ definition: it }) => it.externals.length > 0 || hasInventory(it) || it.kind.scope === "Cluster",
  );
  const { concurrency = mayShare || hasSharedObject || options.reset || options.observe ? 1 : 4 } = options;
  await runSteps(steps, concurrency, seed);

  const effective = [...effects.keys()].filter((field) => effects.get(field));
  const changedNothing = [...effects.keys()].filter((field) => !effective.some((it) => isWithin(it, field))).sort();
  const notTried = [...changesTo(a, schema, options).fields].filter((field) => !effects.has(field)).sort();
  if (changedNothing.length > 0 && !only) {
    const isBlind = !options.observe && controllers.some(({ definition }) => definition.externals.length > 0);
    const where = isBlind ? " in the cluster (give observe to compare the outside system too)" : "";
    process.stderr.write(
      `kubewright: these fields of ${kind.kind} changed nothing${where}: ${changedNothing.join(", ")}\n`,
    );
  }
  const allowed = tried.filter(Boolean).length;
  if (allowed === 0 && cases > 0 && notTried.length > 0 && !only) {
    process.stderr.write(
      `kubewright: no other spec of ${kind.kind} was tried, as no allowed change was found. Give values for: ${notTried.join(", ")}\n`,
    );
  }
  return { cases: allowed, changedNothing, notTried };
}
