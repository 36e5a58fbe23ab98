import { NetworkError } from "../../runtime/client/transport/transport.js";
import { ApiError, messageOf } from "../../runtime/core/errors.js";
import { InputError } from "../../tooling/manifest/input-error.js";
import { connectTo, type Endpoint } from "../../tooling/control-plane/endpoint.js";

function isRefusal(error: unknown): boolean {
  // A front that wants a client certificate fails the handshake, and one that wants a login sends a page or a redirect.
  if (error instanceof NetworkError) return error.fault === "other";
  if (!(error instanceof ApiError)) return false;
  // An answer that names the account comes from a server that accepted its token.
  if (error.code === 403) return !error.message.includes("system:serviceaccount:");
  return error.code === 401 || (error.code >= 300 && error.code < 400);
}

/** Throws if the server, which has just issued this token, does not take it. Other faults are the controllers' to meet. */
export async function assertTokenAccepted(endpoint: Endpoint): Promise<void> {
  const client = connectTo(endpoint);
  try {
    await client.fetch({ method: "GET", path: "/api", headers: {} });
  } catch (error) {
    if (!isRefusal(error)) return;
    throw new InputError(
      `${new URL(endpoint.server).host} accepts your credentials, but refused a ServiceAccount's token (${messageOf(error)}).\n` +
        "`dev` runs each controller as a ServiceAccount, and a proxy in front of a cluster, such as Rancher's or " +
        "Teleport's, may take only its own logins. Give a --context that reaches the API server directly, or run " +
        "the controllers with your own rights: kubewright run --context NAME",
    );
  } finally {
    await client.close();
  }
}
