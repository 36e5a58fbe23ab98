// The `ctx` of one call of a handler, and what the handler said through it.
import type { Client } from "../../client/client.js";
import { deepFreeze } from "../../core/json.js";
import type { Logger } from "../../core/logger.js";
import { type Kind, kindId } from "../../resource/kind.js";
import type { ObjectRef } from "../../resource/metadata.js";
import { selectorIn } from "../../resource/selector.js";
import type { LiveListOptions, User } from "./context-types.js";
import type { AdmissionDefinition, Handler } from "./definition.js";

/** The parts of an `AdmissionRequest` that we read. */
export interface AdmissionRequest {
  readonly uid: string;
  readonly operation: string;
  readonly kind?: { readonly group: string; readonly version: string; readonly kind: string };
  readonly resource?: { readonly version: string } | undefined;
  readonly subResource?: string | undefined;
  readonly name?: string | undefined;
  readonly namespace?: string | undefined;
  readonly userInfo?: Partial<User> | undefined;
  readonly dryRun?: boolean | undefined;
  readonly object?: unknown;
  readonly oldObject?: unknown;
}

export interface AdmissionEnvironment {
  readonly reader: Pick<Client, "get" | "list">;
  readonly logger: Logger;
  /** Called only if the handler needs it, as most never do. */
  signal(): AbortSignal;
}

export interface FieldProblem {
  readonly field: string;
  readonly message: string;
}

export interface AdmissionResult {
  readonly problems: FieldProblem[];
  readonly denials: string[];
  readonly warnings: string[];
}

export const EMPTY_RESULT: AdmissionResult = deepFreeze({ problems: [], denials: [], warnings: [] });

export async function call(
  handler: Handler,
  object: unknown,
  { name, reads }: AdmissionDefinition,
  request: AdmissionRequest,
  { reader, logger, ...environment }: AdmissionEnvironment,
): Promise<AdmissionResult> {
  const said: AdmissionResult = { problems: [], denials: [], warnings: [] };
  const declared = (kind: Kind): Kind => {
    if (reads.some((it) => kindId(it) === kindId(kind))) return kind;
    throw new TypeError(`The webhook "${name}" has not declared ${kind.kind}. Add it to reads.`);
  };
  const namespaceFor = (kind: Kind, given: string | undefined): string | undefined =>
    kind.scope === "Cluster" ? undefined : (given ?? request.namespace) || undefined;
  const ctx = {
    old: request.oldObject ?? undefined,
    user: { username: "", groups: [], ...request.userInfo },
    dryRun: request.dryRun === true,
    get log(): Logger {
      return logger.child({ webhook: name, namespace: request.namespace, name: request.name, requestID: request.uid });
    },
    get signal(): AbortSignal {
      return environment.signal();
    },
    async get(kind: Kind, given: string | ObjectRef): Promise<unknown> {
      const ref = typeof given === "string" ? { name: given } : given;
      const namespace = namespaceFor(kind, ref.namespace);
      if (kind.scope === "Namespaced" && !namespace) {
        throw new TypeError(`This request has no namespace, so name that of the ${kind.kind} ${ref.name}.`);
      }
      return await reader.get(declared(kind), { name: ref.name, namespace }, { signal: environment.signal() });
    },
    async list(kind: Kind, options: LiveListOptions = {}): Promise<unknown[]> {
      const labelSelector = selectorIn(options);
      const namespace = options.allNamespaces ? undefined : namespaceFor(kind, options.namespace);
      return (await reader.list(declared(kind), { namespace, labelSelector, signal: environment.signal() })).items;
    },
    warn: (message: string) => void said.warnings.push(message),
    deny: (message: string) => void said.denials.push(message),
    invalid: (field: string, message: string) => void said.problems.push({ field, message }),
  };
  await handler(object, ctx);
  return said;
}
