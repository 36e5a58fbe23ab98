// What a person can say of what a record lists. A resource's author can set these, so none of them deletes or takes anything.
import { resourceName } from "../../resource/kind.js";
import type { StoredObject } from "../../resource/metadata.js";
import type { Definition } from "../define/definition.js";

const FORGET = "kubewright.dev/forget";
const ABANDON = "kubewright.dev/abandon";

interface Subject {
  readonly definition: Definition;
  readonly object: StoredObject;
}

export function asksToForget({ metadata }: StoredObject, token: string): boolean {
  return metadata.annotations?.[FORGET] === token;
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

export function forgetCommand(subject: Subject, token: string): string {
  return annotateCommand(subject, `${FORGET}=${token}`);
}

export function abandonCommand(subject: Subject): string {
  return annotateCommand(subject, `${ABANDON}=true`);
}
