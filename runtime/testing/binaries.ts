import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { copyFile, mkdir, mkdtemp, rename, rm } from "node:fs/promises";
import { homedir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { promisify } from "node:util";
import { messageOf } from "../core/errors.js";

const KUBERNETES_MINOR = "1.34";
const PROGRAMS = ["etcd", "kube-apiserver", "kube-controller-manager", "kubectl"] as const;

export const NO_CONTROLLER_MANAGER =
  "kube-controller-manager was not found, so children are not garbage-collected, namespaces are never removed, and " +
  "Deployments and Jobs make no pods. Put micromamba or conda on PATH, and kubewright installs it.";

export interface Binaries {
  readonly etcd: string;
  readonly apiServer: string;
  readonly controllerManager: string | undefined;
  readonly kubectl: string | undefined;
}

function findProgram(name: string, folders: readonly string[]): string | undefined {
  const file = process.platform === "win32" ? `${name}.exe` : name;
  return folders.map((folder) => join(folder, file)).find((path) => existsSync(path));
}

function findIn(folders: readonly string[]): Binaries | undefined {
  const [etcd, apiServer, controllerManager, kubectl] = PROGRAMS.map((name) => findProgram(name, folders));
  return etcd && apiServer ? { etcd, apiServer, controllerManager, kubectl } : undefined;
}

async function installWithConda(conda: string, folder: string, env: NodeJS.ProcessEnv): Promise<void> {
  const prefix = join(folder, "prefix");
  const packages = [`kubernetes-server=${KUBERNETES_MINOR}`, `kubernetes-client=${KUBERNETES_MINOR}`, "etcd"];
  await promisify(execFile)(
    conda,
    ["create", "-y", "-q", "-p", prefix, "--override-channels", "-c", "conda-forge", ...packages],
    { env },
  );
  for (const name of PROGRAMS) await copyFile(join(prefix, "bin", name), join(folder, name));
  await rm(prefix, { recursive: true });
}

/** Fills `target` all at once, so that an interrupted or concurrent install leaves nothing half done. */
async function install(target: string, fill: (folder: string) => Promise<void>): Promise<Binaries> {
  await mkdir(dirname(target), { recursive: true });
  const folder = await mkdtemp(`${target}.partial-`);
  try {
    await fill(folder);
    if (!findIn([folder])) throw new Error("it holds no etcd and kube-apiserver");
    if (!findIn([target])) {
      await rm(target, { recursive: true, force: true });
      await rename(folder, target);
    }
    return findIn([target]) as Binaries;
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

/** Looks in `KUBEBUILDER_ASSETS`, on PATH and in the cache, and otherwise installs into the cache. */
export async function findBinaries(env: NodeJS.ProcessEnv, tell: (message: string) => void): Promise<Binaries> {
  const path = (env.PATH ?? "").split(delimiter).filter(Boolean);
  if (env.KUBEBUILDER_ASSETS) {
    if (findIn([env.KUBEBUILDER_ASSETS])) return findIn([env.KUBEBUILDER_ASSETS, ...path]) as Binaries;
    throw new Error(
      `KUBEBUILDER_ASSETS is ${env.KUBEBUILDER_ASSETS}, which holds no etcd and kube-apiserver. Correct or unset it.`,
    );
  }
  const cache = join(env.XDG_CACHE_HOME || join(homedir(), ".cache"), "kubewright");
  const [full, partial] = [join(cache, `conda-${KUBERNETES_MINOR}`), join(cache, `envtest-${KUBERNETES_MINOR}`)];
  const found = findIn(path) ?? findIn([full]);
  if (found) return found;

  const conda =
    ["micromamba", "mamba", "conda"].map((name) => findProgram(name, path)).find(Boolean) ??
    env.MAMBA_EXE ??
    env.CONDA_EXE;
  if (conda) {
    tell(`Installing Kubernetes ${KUBERNETES_MINOR} and etcd from conda-forge into ${full}. This happens once.`);
    try {
      return await install(full, (folder) => installWithConda(conda, folder, env));
    } catch (error) {
      tell(`That failed: ${messageOf(error).trim()}`);
    }
  }
  const cached = findIn([partial]);
  if (cached) return cached;
  tell(`Downloading envtest ${KUBERNETES_MINOR} into ${partial}. This happens once.`);
  const { downloadEnvtest } = await import("./envtest.js");
  return install(partial, (folder) => downloadEnvtest(KUBERNETES_MINOR, folder, env.KUBEWRIGHT_ENVTEST_INDEX)).catch(
    (error: unknown) => {
      const fix = "Set KUBEBUILDER_ASSETS to a folder with etcd and kube-apiserver, or put micromamba on PATH.";
      throw new Error(`Cannot install a control plane: ${messageOf(error)}. ${fix}`, { cause: error });
    },
  );
}
