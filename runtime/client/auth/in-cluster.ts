import { readFile } from "node:fs/promises";
import { isIPv6 } from "node:net";
import { join } from "node:path";
import { messageOf } from "../../core/errors.js";
import type { ClusterAccess } from "./credentials.js";

const SERVICE_ACCOUNT_DIR = "/var/run/secrets/kubernetes.io/serviceaccount";

/** The pod's own ServiceAccount, or undefined outside a pod. */
export async function inClusterAccess(env: NodeJS.ProcessEnv): Promise<ClusterAccess | undefined> {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = env;
  if (!host || !port) return undefined;
  const read = async (name: string): Promise<string> => {
    try {
      return (await readFile(join(env.KUBEWRIGHT_SERVICE_ACCOUNT_DIR ?? SERVICE_ACCOUNT_DIR, name), "utf8")).trim();
    } catch (error) {
      const fix = "Check that automountServiceAccountToken is not false.";
      throw new Error(`Cannot read the pod's ServiceAccount ${name}: ${messageOf(error)}. ${fix}`, { cause: error });
    }
  };
  return {
    server: new URL(`https://${isIPv6(host) ? `[${host}]` : host}:${port}`),
    namespace: await read("namespace"),
    load: async () => ({
      headers: { authorization: `Bearer ${await read("token")}` },
      tls: { ca: await read("ca.crt") },
    }),
  };
}
