import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { copyFile, mkdir, mkdtemp, rename, rm, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { promisify } from "node:util";
import { messageOf } from "../../runtime/core/errors.js";
import type { Machine } from "./envtest.js";

const KUBERNETES_MINOR = "1.34";
const PROGRAMS = ["etcd", "kube-apiserver", "kube-controller-manager", "kubectl"] as const;

export interface Binaries {
  readonly etcd: string;
  readonly apiServer: string;
  readonly controllerManager: string | undefined;
  readonly kubectl: string | undefined;
}

function isOnCondaForge({ platform, arch }: Machine): boolean {
  return platform !== "win32" && !["darwin-x64", "linux-arm64"].includes(`${platform}-${arch}`);
}

/** conda-forge has Kubernetes for Apple Silicon, but no etcd. */
function hasCondaEtcd({ platform }: Machine): boolean {
  return platform !== "darwin";
}

interface Cache {
  readonly conda: string;
  readonly envtest: string;
  /** A file with the reason why conda failed. */
  readonly condaFailure: string;
}

function cacheOf(env: NodeJS.ProcessEnv): Cache {
  const root = join(env.XDG_CACHE_HOME || join(homedir(), ".cache"), "kubewright");
  const conda = join(root, `conda-${KUBERNETES_MINOR}`);
  return { conda, envtest: join(root, `envtest-${KUBERNETES_MINOR}`), condaFailure: `${conda}.failed` };
}

/** The warning for a control plane that has none, with a fix that can work on this machine. */
export function noControllerManager(env: NodeJS.ProcessEnv, machine: Machine = process): string {
  const effect =
    "kube-controller-manager was not found, so children are not garbage-collected, namespaces are never removed, and " +
    "Deployments and Jobs make no pods.";
  if (!isOnCondaForge(machine)) return `${effect} Put one of Kubernetes ${KUBERNETES_MINOR} on PATH to have that.`;
  const { condaFailure } = cacheOf(env);
  if (existsSync(condaFailure)) {
    return `${effect} ${condaFailure} says why its install failed. Remove that to try again.`;
  }
  return `${effect} Put micromamba or conda on PATH, and kubewright installs it.`;
}

function findProgram(name: string, folders: readonly string[], { platform }: Machine): string | undefined {
  const file = platform === "win32" ? `${name}.exe` : name;
  return folders.map((folder) => join(folder, file)).find((path) => existsSync(path));
}

function findIn(folders: readonly string[], machine: Machine): Binaries | undefined {
  const [etcd, apiServer, controllerManager, kubectl] = PROGRAMS.map((name) => findProgram(name, folders, machine));
  return etcd && apiServer ? { etcd, apiServer, controllerManager, kubectl } : undefined;
}

function findConda(path: readonly string[], env: NodeJS.ProcessEnv, machine: Machine): string | undefined {
  if (!isOnCondaForge(machine)) return undefined;
  const onPath = ["micromamba", "mamba", "conda"].map((name) => findProgram(name, path, machine)).find(Boolean);
  return onPath ?? env.MAMBA_EXE ?? env.CONDA_EXE;
}

async function installEnvtest(folder: string, env: NodeJS.ProcessEnv, machine: Machine): Promise<void> {
  const { downloadEnvtest } = await import("./envtest.js");
  await downloadEnvtest(KUBERNETES_MINOR, folder, env, machine);
}

async function installWithConda(
  conda: string,
  folder: string,
  env: NodeJS.ProcessEnv,
  machine: Machine,
): Promise<void> {
  const prefix = join(folder, "prefix");
  const hasEtcd = hasCondaEtcd(machine);
  const packages = [`kubernetes-server=${KUBERNETES_MINOR}`, `kubernetes-client=${KUBERNETES_MINOR}`];
  if (hasEtcd) packages.push("etcd");
  await promisify(execFile)(
    conda,
    ["create", "-y", "-q", "-p", prefix, "--override-channels", "-c", "conda-forge", ...packages],
    { env, windowsHide: true },
  );
  // conda-forge's programs replace envtest's, so that the API server and the controller manager are of one release.
  if (!hasEtcd) await installEnvtest(folder, env, machine);
  for (const name of PROGRAMS) {
    if (hasEtcd || name !== "etcd") await copyFile(join(prefix, "bin", name), join(folder, name));
  }
  await rm(prefix, { recursive: true });
}

/** Fills `target` all at once, so that an interrupted or concurrent install leaves nothing half done. */
async function install(target: string, machine: Machine, fill: (folder: string) => Promise<void>): Promise<Binaries> {
  await mkdir(dirname(target), { recursive: true });
  const folder = await mkdtemp(`${target}.partial-`);
  try {
    await fill(folder);
    if (!findIn([folder], machine)) throw new Error("it holds no etcd and kube-apiserver");
    if (!findIn([target], machine)) {
      await rm(target, { recursive: true, force: true });
      await rename(folder, target);
    }
    return findIn([target], machine) as Binaries;
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

/** Looks in `KUBEBUILDER_ASSETS`, on PATH and in the cache, and otherwise installs into the cache. */
export async function findBinaries(
  env: NodeJS.ProcessEnv,
  tell: (message: string) => void,
  machine: Machine = process,
): Promise<Binaries> {
  const path = (env.PATH ?? "").split(delimiter).filter(Boolean);
  const assets = env.KUBEBUILDER_ASSETS;
  if (assets) {
    if (findIn([assets], machine)) return findIn([assets, ...path], machine) as Binaries;
    throw new Error(`KUBEBUILDER_ASSETS is ${assets}, which holds no etcd and kube-apiserver. Correct or unset it.`);
  }
  const cache = cacheOf(env);
  const found = findIn(path, machine) ?? findIn([cache.conda], machine);
  if (found) return found;

  const hasEnvtest = findIn([cache.envtest], machine) !== undefined;
  const conda = findConda(path, env, machine);
  // With nothing to fall back on, an install that failed is still worth another try.
  if (conda && !(hasEnvtest && existsSync(cache.condaFailure))) {
    const sources = hasCondaEtcd(machine) ? "and etcd from conda-forge" : "from conda-forge and etcd from envtest";
    tell(`Installing Kubernetes ${KUBERNETES_MINOR} ${sources} into ${cache.conda}. This happens once.`);
    try {
      return await install(cache.conda, machine, (folder) => installWithConda(conda, folder, env, machine));
    } catch (error) {
      const reason = messageOf(error).trim();
      tell(`That failed: ${reason}`);
      // A cache that cannot be written may still hold envtest.
      await writeFile(cache.condaFailure, `${reason}\n`).catch(() => undefined);
    }
  }
  if (!hasEnvtest) {
    tell(`Downloading envtest ${KUBERNETES_MINOR} into ${cache.envtest}. This happens once.`);
    try {
      await install(cache.envtest, machine, (folder) => installEnvtest(folder, env, machine));
    } catch (error) {
      const orConda = isOnCondaForge(machine) && !conda ? ", or put micromamba on PATH" : "";
      const fix = `Set KUBEBUILDER_ASSETS to a folder with etcd and kube-apiserver${orConda}.`;
      throw new Error(`Cannot install a control plane: ${messageOf(error)}. ${fix}`, { cause: error });
    }
  }
  // envtest has no controller manager, so one on PATH completes it.
  return findIn([cache.envtest, ...path], machine) as Binaries;
}
