// What a person can say of outside things. A resource's author can set these, so none of them deletes or takes anything.
import { digest } from "../../core/json.js";
import { resourceName } from "../../resource/kind.js";
import type { StoredObject } from "../../resource/metadata.js";
import type { Definition } from "../define/definition.js";
import type { Thing } from "../records/things.js";

const FORGET = "kubewright.dev/forget";
const ABANDON = "kubewright.dev/abandon";

interface Subject {
  readonly definition: Definition;
  readonly object: StoredObject;
}

/** It names one create, so an annotation that is left behind says nothing of the next. */
function tokenOf({ mark, attempt }: Thing): string {
  return digest([mark, attempt], 8);
}

export function asksToForget({ metadata }: StoredObject, thing: Thing): boolean {
  return metadata.annotations?.[FORGET] === tokenOf(thing);
}

/** Any value but `false` will do, so that a slip deletes nothing. */
export function asksToAbandon({ metadata }: StoredObject): boolean {
  return (metadata.annotations?.[ABANDON] ?? "false") !== "false";
}

export function annotateCommand({ definition, object }: Subject, change: string): string {
  const { name, namespace } = object.metadata;
  const place = namespace === undefined ? "" : ` -n ${namespace}`;
  return `kubectl annotate --overwrite${place} ${resourceName(definition.kind)} ${name} ${change}`;
}

export function forgetCommand(subject: Subject, thing: Thing): string {
  return annotateCommand(subject, `${FORGET}=${tokenOf(thing)}`);
}

export function abandonCommand(subject: Subject): string {
  return annotateCommand(subject, `${ABANDON}=true`);
}
