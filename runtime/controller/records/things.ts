// What a record holds of a resource's outside things. Later releases must read this format.
import { digest } from "../../core/json.js";

/**
 * - `wanted`: no create has been sent, so nothing is ours.
 * - `sent`: a create may have been sent.
 * - `made`: a create has succeeded, and `find` has yet to show the thing.
 * - `seen`: `find` has shown it to be ours.
 * - `vanished`: `find` has since shown it to be gone.
 */
export type Stage = "wanted" | "sent" | "made" | "seen" | "vanished";

export interface Thing {
  /** The external's name. */
  readonly external: string;
  readonly key: string;
  readonly mark: string;
  readonly stage: Stage;
  /** Tells the last create from all others. It is new too once the thing is found, which ends what a person said of it. */
  readonly attempt?: string | undefined;
  readonly id?: string | undefined;
  /** When `find` first showed it, under an `appearsWithinMs`. For that long it may be missed again. */
  readonly shownAtMs?: number | undefined;
  readonly as?: string | undefined;
  readonly disposable?: true | undefined;
  readonly adopted?: true | undefined;
  /** It does not go with its resource. */
  readonly keep?: true | undefined;
  /** The options that `ctx.ensure` gave. The others follow the external, which a release may change. */
  readonly chosen?: readonly ("disposable" | "onDelete")[] | undefined;
  /** What has the key of this vanished thing may be used, as a person has said. It is that one's id, or empty. */
  readonly accepted?: string | undefined;
  /** A digest of the spec for which `ctx.ensure` chose to delete a precious thing with its resource. */
  readonly deleteChosenFor?: string | undefined;
  /** A salted digest of each field of the want, as it was last sent. It is empty where that is unknown. */
  readonly sentFields?: Readonly<Record<string, string>> | undefined;
  /** Another key has taken its place, and it goes once that thing is ready. */
  readonly replaced?: true | undefined;
}

export interface RecordedThings {
  /** The resource has it in an annotation, which shows if the record is lost. */
  readonly id: string;
  /** Oldest first. */
  readonly things: readonly Thing[];
}

export function describeThing({ external, key }: Pick<Thing, "external" | "key">): string {
  return `${external} ${key}`;
}

/** For a person who has to find it. */
export function describeWithId(thing: Thing): string {
  return thing.id ? `${describeThing(thing)} (${thing.id})` : describeThing(thing);
}

export function mayExist({ stage }: Thing): boolean {
  return stage !== "wanted";
}

/** It names one create, so an annotation that is left behind says nothing of the next. */
export function forgetTokenOf({ mark, attempt }: Thing): string {
  return digest([mark, attempt], 8);
}
