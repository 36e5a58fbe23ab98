// Acts as a ServiceAccount for the length of one run.
// Promise: the run learns nothing from the operator's caches that the account could not read from the server now.
import type { Client } from "../../client/client.js";
import { listPage } from "../../client/list-watch.js";
import { getOrCreate } from "../../core/collections.js";
import { TerminalError } from "../../core/errors.js";
import { isObject } from "../../core/json.js";
import { isForbidden } from "../../core/predicates.js";
import { type Kind, kindId } from "../../resource/kind.js";
import type { ObjectRef, StoredObject } from "../../resource/metadata.js";
import { isDnsLabel, isDnsSubdomain } from "../../schema/names.js";
import type { DynamicKinds, Rights } from "../define/dynamic-kinds.js";

function refuse(problem: string): never {
  throw new TerminalError(`Nothing was applied, because ${problem}.`, { reason: "InvalidAccount" });
}

/** `<namespace>:<name>`. Undefined only if the caller has asked for the operator's own rights in so many words. */
export function accountIn(
  rights: Rights | undefined,
  resource: StoredObject,
  { only }: DynamicKinds,
): string | undefined {
  const chosen = (["serviceAccount", "asOperator"] as const).filter((key) => Object.hasOwn(rights ?? {}, key));
  if (!rights || chosen.length !== 1) refuse("applyAll needs either serviceAccount or asOperator");
  if (only && chosen[0] !== only) refuse(`the controller's dynamicKinds allows only ${only}`);
  if (chosen[0] === "asOperator") return rights.asOperator === true ? undefined : refuse("asOperator is not true");
  const given: unknown = rights.serviceAccount;
  const { name, namespace = resource.metadata.namespace } = isObject(given) ? given : { name: given };
  if (name === undefined || name === null || name === "") refuse("the name of the ServiceAccount is empty");
  if (typeof name !== "string" || !isDnsSubdomain(name)) refuse("the name of the ServiceAccount is not valid");
  if (typeof namespace !== "string" || !isDnsLabel(namespace)) {
    refuse(`the ServiceAccount ${name} has no valid namespace`);
  }
  if (namespace !== (resource.metadata.namespace ?? namespace)) {
    refuse(`the ServiceAccount ${name} is not in the namespace of the ${resource.kind}`);
  }
  return `${namespace}:${name}`;
}

export class Account {
  readonly client: Client;
  /** By kind and namespace. */
  readonly #mayList = new Map<string, Promise<boolean>>();

  constructor(operator: Client, id: string) {
    const { send } = operator.parts.requester.settings;
    const as = { "impersonate-user": `system:serviceaccount:${id}` };
    this.client = operator.derive(
      {},
      { send: (request, cancellation) => send({ ...request, headers: { ...request.headers, ...as } }, cancellation) },
    );
  }

  /** Throws the server's refusal. One request does for all objects of a kind and namespace, if the account may list them. */
  async assertMayRead(kind: Kind, ref: ObjectRef): Promise<void> {
    const { namespace } = ref;
    const mayList = getOrCreate(this.#mayList, `${kindId(kind)} ${namespace}`, () =>
      listPage(this.client, kind, { namespace, metadataOnly: true }, { limit: 1 }, () => undefined).then(
        () => true,
        (error: unknown) => (isForbidden(error) ? false : Promise.reject(error as Error)),
      ),
    );
    if (!(await mayList)) await this.client.get(kind, ref);
  }
}
