// Which value each field of a want had when it was last sent. That stands in for a field which `find` cannot read back. Pure.
// Promise: whoever reads only the record cannot test a guess at a value, since the digests' salt is on the resource.
import { digest, isObject, own } from "../../core/json.js";
import type { ExternalDefinition } from "../define/external.js";
import type { Thing } from "../records/things.js";
import { asJson } from "./options.js";

type Sent = Thing["sentFields"];

/** For a field that may have either of two values. */
const UNKNOWN = "";

export class SentFields {
  readonly #canUpdate: boolean;
  /** Starts each digest, so that one with another salt is not taken for another value. */
  readonly #saltId: string;
  /** Of the want. It has none if `isCurrent` decides. */
  readonly #digests: readonly (readonly [field: string, digest: string])[];

  constructor({ isCurrent, update }: ExternalDefinition, want: unknown, salt: string) {
    const fields = !isCurrent && isObject(want) ? Object.entries(want).filter(([, it]) => it !== undefined) : [];
    this.#canUpdate = update !== undefined;
    this.#saltId = digest(salt, 4);
    this.#digests = fields.map(([field, value]) => [field, this.#saltId + digest([salt, field, asJson(value)], 12)]);
  }

  /** What to record before a create. After an earlier one of unknown result, either may be what made the thing. */
  beforeCreate({ stage, sentFields }: Pick<Thing, "stage" | "sentFields">): Sent {
    const isCertain = (field: string, its: string): boolean => stage === "wanted" || own(sentFields, field) === its;
    const entries = this.#digests.map(([field, its]) => [field, isCertain(field, its) ? its : UNKNOWN] as const);
    return entries.length > 0 ? Object.fromEntries(entries) : undefined;
  }

  /** The fields that `state` lacks and that have changed. One in doubt counts only if an update can settle it. */
  changed(sent: Sent, state: unknown): string[] {
    if (!sent) return [];
    return this.#missingFrom(state).flatMap(([field, its]) => {
      const last = own(sent, field);
      const isInDoubt = last !== undefined && !last.startsWith(this.#saltId);
      return (isInDoubt ? this.#canUpdate : last !== its) ? field : [];
    });
  }

  /** What to record before an update, which may land and still fail. It may also clear a field that the want has lost. */
  beforeUpdate(sent: Sent): Sent {
    if (!sent) return undefined;
    const unknown = Object.fromEntries(Object.keys(sent).map((field) => [field, UNKNOWN]));
    return { ...unknown, ...this.beforeCreate({ stage: "sent", sentFields: sent }) };
  }

  /** What to record once the thing counts as current. A field that `state` has counts too, as it may lack it later. */
  whenCurrent(sent: Sent): Sent {
    return this.#digests.length > 0 ? { ...sent, ...Object.fromEntries(this.#digests) } : sent;
  }

  #missingFrom(state: unknown): (readonly [field: string, digest: string])[] {
    return this.#digests.filter(([field]) => !isObject(state) || !(field in state));
  }
}
