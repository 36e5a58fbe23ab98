import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { type Clock, systemClock } from "../../core/clock.js";
import type { ClusterAccess } from "./credentials.js";
import { inClusterAccess } from "./in-cluster.js";

interface Wanted {
  readonly kubeconfig?: string | object | undefined;
  readonly context?: string | undefined;
  readonly clock?: Clock | undefined;
}

/** YAML, JSON, or anything as long as a kubeconfig in base64. */
const MAY_BE_CONTENT = /[\n{]|: |.{160}/;

/** Messages quote a path, so a kubeconfig's content, with its credentials, must not be taken for one. */
function assertIsPath(what: string, given: string): void {
  if (!MAY_BE_CONTENT.test(given) || existsSync(given)) return;
  throw new Error(`${what} names no file, and is not shown, as it may be a file's content. Give the path of a file.`);
}

/** Looks where controller-runtime does, in its order. There is no default address. */
export async function findCluster(
  { kubeconfig, context, clock = systemClock }: Wanted,
  env: NodeJS.ProcessEnv = process.env,
): Promise<ClusterAccess> {
  // A pod never loads this, and an image does not hold it.
  const from = async (source: readonly string[] | object): Promise<ClusterAccess> =>
    (await import("./kubeconfig.js")).kubeconfigAccess(source, { context, clock, env });

  if (typeof kubeconfig === "string") assertIsPath("The kubeconfig", kubeconfig);
  if (kubeconfig !== undefined) return from(typeof kubeconfig === "string" ? [kubeconfig] : kubeconfig);
  if (env.KUBECONFIG) {
    const paths = env.KUBECONFIG.split(delimiter).filter((path) => existsSync(path));
    if (paths.length > 0) return from(paths);
    assertIsPath("KUBECONFIG", env.KUBECONFIG);
    throw new Error(`KUBECONFIG is ${env.KUBECONFIG}, but no such file exists.`);
  }
  const pod = context === undefined ? await inClusterAccess(env) : undefined;
  if (pod) return pod;
  const home = join(env.HOME ?? homedir(), ".kube", "config");
  if (existsSync(home)) return from([home]);
  throw new Error(
    `No cluster is configured: KUBECONFIG is not set, this is not a pod, and ${home} does not exist. ` +
      "Give a kubeconfig, or use `kubewright dev` for a throwaway cluster.",
  );
}
