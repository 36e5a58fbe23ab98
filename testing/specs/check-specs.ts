import { hasInventory } from "../../runtime/controller/define/definition.js";
import type { JsonObject } from "../../runtime/core/json.js";
import { type Kind, resourceName } from "../../runtime/resource/kind.js";
import { CustomResourceDefinition } from "../../runtime/resource/kinds.generated.js";
import { versionSchemasOf } from "../../runtime/schema/crd.js";
import type { JsonSchema } from "../../runtime/schema/schema.js";
import { readSample } from "../samples.js";
import { withSandbox } from "../sandbox.js";
import { type Case, pickCases } from "./cases.js";
import { type Change, changesTo, describeChange, isWithin, withChanges } from "./changes.js";
import { CASE_VARIABLE, SEED_VARIABLE, type SpecCheckOptions, type SpecCheckReport } from "./options.js";
import { Finding, Properties } from "./properties.js";
import { NotAllowed } from "./trial.js";

type Step = () => Promise<void>;

/** By field that was tried: whether a change of it alone made a difference. */
type Effects = Map<string, boolean>;

/** A built-in kind has none, so only `values` change it. */
function schemaOf(kind: Kind, options: SpecCheckOptions): Promise<JsonSchema> {
  return withSandbox(async ({ client }) => {
    const crd = await client.get(CustomResourceDefinition, { name: resourceName(kind) });
    const versions = crd ? versionSchemasOf(crd as unknown as JsonObject) : [];
    return versions.find(({ apiVersion }) => apiVersion === kind.apiVersion)?.schema ?? {};
  }, options);
}

function withSpecs(
  error: unknown,
  specs: Readonly<Record<string, JsonObject>>,
  changes: readonly Change[] = [],
): unknown {
  if (!(error instanceof Finding)) return error;
  const lines = Object.entries(specs).map(
    ([name, content]) => `Spec ${name}: ${JSON.stringify(content.spec ?? content)}`,
  );
  const change = changes.length > 0 ? [`The change: ${changes.map(describeChange).join("; ")}`] : [];
  return new Finding([error.message, ...lines, ...change].join("\n"), []);
}

/** What we made up was passed on as it is, and the server has rules for it that the CRD lacks. */
function isOurOwnSlip(error: unknown, changes: readonly Change[]): boolean {
  const refusal = error instanceof Finding ? error.refusal : undefined;
  return changes.some(({ isInvented, path }) => isInvented && refusal?.includes(`.${String(path.at(-1))}`));
}

/** A case of several changes that fails, or is not allowed, is tried again with fewer. */
async function tryCase(properties: Properties, effects: Effects, { from, changes }: Case): Promise<void> {
  const to = withChanges(from, changes);
  try {
    await properties.pathIndependence(from, to);
    for (const change of changes) {
      const matters =
        effects.get(change.field) === true || (await properties.differ(from, withChanges(from, [change])));
      if (!effects.get(change.field)) effects.set(change.field, matters);
    }
  } catch (error) {
    if (!(error instanceof Finding || error instanceof NotAllowed)) throw error;
    const singles = changes.length > 1 ? changes.map((change) => [change]) : [];
    const pairs =
      changes.length > 2 && error instanceof Finding ? changes.map((_, index) => changes.toSpliced(index, 1)) : [];
    for (const fewer of [...singles, ...pairs]) await tryCase(properties, effects, { from, changes: fewer });
    if (error instanceof NotAllowed || isOurOwnSlip(error, changes)) return;
    throw withSpecs(error, { A: from, B: to }, changes);
  }
}

/** It rejects with the failure of the earliest step, so that the same seed always gives the same one. */
async function runSteps(steps: ReadonlyMap<number, Step>, concurrency: number, seed: number): Promise<void> {
  const waiting = [...steps];
  const failures = new Map<number, unknown>();
  const work = async (): Promise<void> => {
    for (let next = waiting.shift(); next && failures.size === 0; next = waiting.shift()) {
      const [number, step] = next;
      await step().catch((error: unknown) => failures.set(number, error));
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
  const named = [...Object.keys(options.values ?? {}), ...(options.fixed ?? [])];
  const known = [...changesTo(content, schema, { values: options.values }).fields];
  const unknown = named.find((field) => !known.some((it) => isWithin(it, field) || isWithin(field, it)));
  if (unknown) {
    throw new TypeError(
      `checkSpecs finds no field ${unknown}. Write it as in spec.ports[].name, and give its object in the sample.`,
    );
  }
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
  const sample = await readSample(kind, options.sample);
  const {
    apiVersion: _apiVersion,
    kind: _kind,
    metadata: _metadata,
    status: _status,
    ...a
  } = sample.subject as JsonObject;
  const schema = await schemaOf(kind, options);
  assertKnownFields(options, a, schema);
  const properties = new Properties(options, sample);
  const ofSample = <T>(work: Promise<T>): Promise<T> =>
    work.catch((error: unknown) => Promise.reject(withSpecs(error, { A: a }) as Error));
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
  const all: Step[] = [
    ...picked.map((it) => () => tryCase(properties, effects, it)),
    ...sample.others.map((object) => () => ofSample(properties.dependency(a, object))),
    () => ofSample(properties.madeAgain(a)),
  ];
  const only = process.env[CASE_VARIABLE];
  const steps = new Map(
    all.map((step, index) => [index + 1, step] as const).filter(([number]) => !only || number === Number(only)),
  );
  const mayShare = controllers.some(
    ({ definition: it }) => it.externals.length > 0 || hasInventory(it) || it.kind.scope === "Cluster",
  );
  const { concurrency = mayShare || options.reset || options.observe ? 1 : 4 } = options;
  await runSteps(steps, concurrency, seed);

  const effective = [...effects.keys()].filter((field) => effects.get(field));
  const changedNothing = [...effects.keys()].filter((field) => !effective.some((it) => isWithin(it, field))).sort();
  const notTried = [...changesTo(a, schema, options).fields].filter((field) => !effects.has(field)).sort();
  if (changedNothing.length > 0 && !only) {
    process.stderr.write(`kubewright: these fields of ${kind.kind} changed nothing: ${changedNothing.join(", ")}\n`);
  }
  return { cases: picked.length, changedNothing, notTried };
}
