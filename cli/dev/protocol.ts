import type { Permissions } from "../../tooling/rbac/controller-permissions.js";
import type { Endpoint } from "../../tooling/control-plane/endpoint.js";
import type { ThingMaker } from "../../tooling/control-plane/outside-things.js";

export const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"];

export interface WebhookAccess {
  /** Of the configurations. */
  readonly name: string;
  readonly admin: Endpoint;
  /** Has only the rights that the webhooks declare. */
  readonly reader: Endpoint;
}

/** From `dev` to the process that runs the controllers. */
export type ToWorker =
  | { readonly type: "load"; readonly bundle: string; readonly only: readonly string[] }
  | {
      readonly type: "start";
      /** By controller, each with its own ServiceAccount's token. */
      readonly endpoints: Readonly<Record<string, Endpoint>>;
      readonly webhooks: WebhookAccess | undefined;
      readonly namespaces: readonly string[] | undefined;
      readonly namespaceSelector: string | undefined;
      readonly labelSelector: string;
      /** In a real cluster, the namespace of the project's own operator. */
      readonly yieldsToLeaderIn: string | undefined;
    };

export type FromWorker =
  | {
      readonly type: "loaded";
      readonly permissions: Readonly<Record<string, Permissions>>;
      /** Undefined if there is no webhook to serve. */
      readonly webhookReads: Permissions | undefined;
      /** The names of the CRDs that have a conversion. */
      readonly converted: readonly string[];
      readonly hasRemote: boolean;
      readonly thingMakers: readonly ThingMaker[];
      /** The controllers whose records list outside things or children. */
      readonly needRecords: readonly string[];
    }
  | { readonly type: "started" }
  | { readonly type: "failed"; readonly message: string };
