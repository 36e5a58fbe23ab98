import type { Permissions } from "../../runtime/operator/permissions.js";
import type { Endpoint } from "../../runtime/testing/endpoint.js";

/** From `dev` to the process that runs the controllers. */
export type ToWorker =
  | { readonly type: "load"; readonly bundle: string; readonly only: readonly string[] }
  | {
      readonly type: "start";
      /** By controller, each with its own ServiceAccount's token. */
      readonly endpoints: Readonly<Record<string, Endpoint>>;
      readonly namespaces: readonly string[] | undefined;
      readonly labelSelector: string | undefined;
    };

export type FromWorker =
  | { readonly type: "loaded"; readonly permissions: Readonly<Record<string, Permissions>> }
  | { readonly type: "started" }
  | { readonly type: "failed"; readonly message: string };
