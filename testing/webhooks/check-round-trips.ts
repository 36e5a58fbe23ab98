import type { Arbitrary } from "fast-check";
import { messageOf } from "../../runtime/core/errors.js";
import type { JsonObject } from "../../runtime/core/json.js";
import type { Conversion } from "../../runtime/webhooks/conversion/define.js";
import type { Version } from "../../runtime/webhooks/conversion/definition.js";
import type { Trip } from "./round-trip-faults.js";

/** Options of `checkRoundTrips`. */
export interface RoundTripOptions {
  /** For each direction of each spoke. Default: 100. */
  readonly cases?: number | undefined;
  /** The same seed gives the same cases. Default: 1. */
  readonly seed?: number | undefined;
  /** Fields that are not meant to be carried between versions, such as `"spec.ports[].name"`. */
  readonly ignore?: readonly string[] | undefined;
}

const METADATA = { name: "sample", labels: { kept: "label" }, annotations: { kept: "annotation" } };

async function checkTrip(trip: Trip, { cases = 100, seed = 1 }: RoundTripOptions): Promise<void> {
  // Tests that check no conversion do not pay for these.
  const [{ default: fc }, { arbitraryOf }, { faultOf }, { madeValid }] = await Promise.all([
    import("fast-check"),
    import("./arbitraries.js"),
    import("./round-trip-faults.js"),
    import("./valid.js"),
  ]);
  const { from, to } = trip;
  const objectsOf = ({ kind: { apiVersion, kind }, schema }: Version): Arbitrary<JsonObject> =>
    arbitraryOf(schema).map((body) => ({ apiVersion, kind, metadata: METADATA, ...(body as JsonObject) }));
  const property = fc.asyncProperty(objectsOf(from), objectsOf(to), async (first, second) => {
    const [object, edit] = [await madeValid(first, from), await madeValid(second, to)];
    if (!object || !edit) throw new fc.PreconditionFailure();
    const fault = await faultOf(trip, object, edit).catch((error: unknown) => `It throws: ${messageOf(error)}`);
    if (fault) {
      throw new Error(
        `${fault}\nThe smallest ${from.name} object found: ${JSON.stringify({ ...object, metadata: undefined })}`,
      );
    }
  });
  const { failed, errorInstance, numRuns } = await fc.check(property, { numRuns: cases, seed, maxSkipsPerRun: 50 });
  if (!failed) return;
  const tooFew = `Only ${numRuns} random objects met the rules of both schemas. Give fewer cases, and test the rest by hand.`;
  throw new Error(
    `${from.kind.kind} from ${from.name} to ${to.name}: ${errorInstance ? messageOf(errorInstance) : tooFew}`,
  );
}

/**
 * Converts random valid objects both ways between the hub and each spoke. It rejects with the smallest object for which a
 * converter throws, gives an invalid result or forgets a field, or for which an edit loses something else.
 */
export async function checkRoundTrips({ definition }: Conversion, options: RoundTripOptions = {}): Promise<void> {
  const { hub, spokes } = definition;
  const { ignore = [] } = options;
  for (const spoke of spokes) {
    await checkTrip({ definition, from: spoke, to: hub, ignore }, options);
    await checkTrip({ definition, from: hub, to: spoke, ignore }, options);
  }
}
