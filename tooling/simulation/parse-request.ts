// Reads back what a request to the API server asks for.
import type { HttpRequest } from "../../runtime/client/transport/transport.js";

export type WriteVerb = "create" | "replace" | "apply" | "patch" | "delete";

export function verbOf({ method, headers }: HttpRequest): WriteVerb {
  if (method === "PATCH") return headers["content-type"]?.includes("apply") ? "apply" : "patch";
  return method === "POST" ? "create" : method === "PUT" ? "replace" : "delete";
}

export function parsePath(path: string): {
  collection: string;
  namespace: string | undefined;
  resource: string;
  name: string | undefined;
} {
  const segments = path.split("/").slice(1);
  const root = segments.splice(0, segments[0] === "api" ? 2 : 3);
  const namespaced =
    segments[0] === "namespaces" && segments.length > 2 && !["status", "finalize"].includes(segments[2] ?? "");
  const scope = namespaced ? segments.splice(0, 2) : [];
  const [plural = "", name, subresource] = segments;
  const resource = subresource ? `${plural}/${subresource}` : plural;
  return {
    collection: ["", ...root, ...scope, plural].join("/"),
    namespace: scope[1],
    resource,
    name: name && decodeURIComponent(name),
  };
}
