// The option `remote`: its types, and reading it.
import { isObject } from "../../core/json.js";
import type { Kind } from "../../resource/kind.js";
import type { ObjectRef } from "../../resource/metadata.js";
import type { Selector } from "../../resource/selector.js";
import { type KindLists, readLists } from "./declared-kinds.js";
import type { DynamicKinds } from "./dynamic-kinds.js";

/** What a controller does in second clusters. The kubeconfig's user needs the rights to it. */
export interface RemoteOptions {
  /** The kinds of its children there. */
  readonly owns?: readonly Kind[] | undefined;
  /** The kinds that it reads there. */
  readonly reads?: readonly (Kind | { readonly of: Kind; readonly labelSelector?: Selector })[] | undefined;
  /** Gives `applyAll` there. */
  readonly dynamicKinds?: Pick<DynamicKinds, "groups"> | undefined;
  /** The only hosts that a kubeconfig may name, such as `api.example.com:6443` or `*.example.com`. Default: any. */
  readonly servers?: readonly string[] | undefined;
}

/** Options of `ctx.cluster`. */
export interface ClusterOptions<Ref = string | ObjectRef> {
  /** The Secret that holds the kubeconfig, in the resource's namespace. */
  readonly secret: Ref;
  /** Default: `value`. */
  readonly key?: string | undefined;
}

export interface RemoteDefinition extends KindLists, Pick<RemoteOptions, "dynamicKinds" | "servers"> {}

const KEYS = ["owns", "reads", "dynamicKinds", "servers"];
const SERVER = /^((\*\.)?[a-z0-9][-a-z0-9.]*|\[[0-9a-f:]+\])(:\d+)?$/;

/** `refuse` gets what is wrong with it. */
export function readRemote(given: RemoteOptions, refuse: (mistake: string) => never): RemoteDefinition {
  const stray = isObject(given) ? Object.keys(given).find((key) => !KEYS.includes(key)) : "";
  if (stray !== undefined) refuse(`remote takes { ${KEYS.join(", ")} }`);
  const { owns, reads, dynamicKinds, servers } = given;
  if (servers !== undefined && !(Array.isArray(servers) && servers.every((it: string) => SERVER.test(it)))) {
    refuse('remote.servers takes hosts in lower case, such as "api.example.com:6443" or "*.example.com"');
  }
  const lists = readLists({ owns, reads }, refuse);
  if (lists.optional.size > 0) {
    refuse("no kind in remote can be optional. A resource waits for one that is missing there");
  }
  return { ...lists, dynamicKinds, servers };
}
