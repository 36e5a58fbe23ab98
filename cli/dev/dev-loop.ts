import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve, sep } from "node:path";
import { watch } from "chokidar";
import { build } from "esbuild";
import { abortable } from "../../runtime/core/async.js";
import { messageOf } from "../../runtime/core/errors.js";
import { type Config, operatorNamespace } from "../../runtime/operator/config.js";
import { namespaceSelectorOf } from "../../runtime/operator/options.js";
import { WEBHOOKS } from "../../runtime/operator/webhooks.js";
import { selectorText } from "../../runtime/resource/selector.js";
import type { Endpoint } from "../../tooling/control-plane/endpoint.js";
import {
  deleteOutsideThings,
  describeThingsLeft,
  type ThingMaker,
  thingsToDelete,
} from "../../tooling/control-plane/outside-things.js";
import { followingNamespaces } from "../../tooling/rbac/controller-permissions.js";
import { fileSources, type Reporter } from "../../generator/crd/read-crds.js";
import { compareCrds } from "../../generator/diff/compare-crds.js";
import { assumeConverted, type Definitions, readDefinitions } from "../../generator/diff/definition.js";
import { describeFinding, isBreaking } from "../../generator/diff/finding.js";
import { CONFIG_FILE, GENERATED_DIR } from "../../generator/emit/layout.js";
import { loadConfig } from "../../generator/project/config.js";
import { configPaths } from "../../generator/project/config-paths.js";
import { generate } from "../../generator/project/generate.js";
import { explainBuildFailure, localBundle } from "../../generator/project/load-module.js";
import { partsEntry } from "../../generator/project/parts.js";
import { typeErrors } from "../../generator/project/type-check.js";
import { convertedKinds } from "../../generator/project/webhook-sources.js";
import { type Change, ChangeQueue } from "./change-queue.js";
import { type CrdPaths, type DevCluster, SECOND_CLUSTER_SECRET } from "./dev-cluster.js";
import { WorkerHandle } from "./worker-handle.js";

const CLEANUP_MS = 60_000;
const WEBHOOKS_SKIPPED =
  "Webhooks are skipped, as a real cluster cannot call this machine. Leave out --context to run them.";

function howToUseSecond(kubeconfig: string): string {
  return [
    `Started a second control plane. The Secret ${SECOND_CLUSTER_SECRET}, in the namespace default, leads ctx.cluster there.`,
    `Its kubeconfig, for kubectl or a Secret in another namespace: ${kubeconfig}`,
  ].join("\n");
}

export interface DevOutput extends Reporter {
  print(message: string): void;
  error(message: string): void;
}

export function crdPaths(root: string, config: Config): CrdPaths {
  return { own: configPaths(root, config.crds), read: configPaths(root, config.readCrds) };
}

/** The project as it was last installed. */
export interface Installed {
  readonly config: Config;
  readonly crds: Definitions;
}

/** It is silent, since `generate` has read the same files and given their warnings. */
export async function ownCrds(root: string, config: Config): Promise<Definitions> {
  const silent: Reporter = { warn: () => undefined, progress: () => undefined };
  return readDefinitions(await fileSources(crdPaths(root, config).own, silent), silent);
}

/** Keeps the controllers running as they were last saved. A mistake is shown, and the last good version runs on. */
export class DevLoop {
  readonly #root: string;
  readonly #cluster: DevCluster;
  readonly #only: readonly string[];
  readonly #output: DevOutput;
  readonly #watcher = watch([], { ignoreInitial: true, ignored: (path) => /[\\/]node_modules$/.test(path) });
  readonly #changes = new ChangeQueue((change, signal) => this.#catchUp(change, signal));
  #config: Config;
  #installedCrds: Definitions;
  #convertedWhenGenerated: string;
  #running: WorkerHandle | undefined;
  /** Already started, so that a save does not wait for Node and the runtime to load. */
  #spare: WorkerHandle;
  #thingMakers: readonly ThingMaker[] = [];
  #hasLoadedExternals = false;
  /** Until it has been printed. */
  #hint: string | undefined;
  #crdsFailed = false;
  #closed = false;

  /** `hint` is printed once every cluster that the controllers need is up. */
  constructor(
    root: string,
    { config, crds }: Installed,
    cluster: DevCluster,
    only: readonly string[],
    output: DevOutput,
    hint: string,
  ) {
    this.#hint = hint;
    this.#root = root;
    this.#config = config;
    this.#installedCrds = crds;
    this.#convertedWhenGenerated = this.#convertedNames();
    this.#cluster = cluster;
    this.#only = only;
    this.#output = output;
    this.#spare = this.#newWorker();
    this.#watcher
      .add([join(root, "src"), join(root, CONFIG_FILE), ...this.#crdInputs()])
      .on("all", (_event, path) => this.#saved(resolve(path)));
    this.#changes.add("code");
  }

  /** `impatient` ends the wait for outside things to go. */
  async close(impatient: AbortSignal): Promise<void> {
    this.#closed = true;
    await Promise.all([this.#changes.close(), this.#watcher.close()]);
    const { admin, throwaway } = this.#cluster.backend;
    const thingsLeft = async (): Promise<string[]> =>
      throwaway && this.#hasLoadedExternals ? thingsToDelete(admin, this.#cluster.namespace) : [];
    try {
      if ((await thingsLeft()).length > 0) await this.#deleteOutsideThings(impatient);
    } catch (error) {
      this.#output.error(messageOf(error));
    }
    await Promise.all([this.#running?.kill(), this.#spare.kill()]);
    const left = await thingsLeft();
    if (left.length > 0) this.#output.error(describeThingsLeft(left));
  }

  /** Only for a throwaway cluster. */
  async #deleteOutsideThings(impatient: AbortSignal): Promise<void> {
    this.#output.print("\nDeleting the resources that have outside things. Press Ctrl-C again to leave those.");
    if (!this.#running?.isAlive) await this.#restart(impatient);
    await deleteOutsideThings({
      admin: this.#cluster.backend.admin,
      recordsNamespace: this.#cluster.namespace,
      makers: this.#thingMakers,
      timeoutMs: CLEANUP_MS,
      isHopeless: () => impatient.aborted || !this.#running?.isAlive,
    });
  }

  #crdInputs(): string[] {
    return [...(this.#config.crds ?? []), ...(this.#config.readCrds ?? [])].map((path) => resolve(this.#root, path));
  }

  /** The classes of these CRDs carry their schemas. */
  #convertedNames(): string {
    const crds = [...assumeConverted(this.#installedCrds, convertedKinds(this.#root)).values()];
    return crds.flatMap(({ name, isConverted }) => (isConverted ? name : [])).join();
  }

  #saved(path: string): void {
    const within = (folder: string): boolean => path === folder || path.startsWith(folder + sep);
    const isCrd = this.#crdInputs().some((input) => input === path || (within(input) && /\.(ya?ml|json)$/i.test(path)));
    const isCode =
      /\.([mc]?[jt]s|json)$/.test(path) && !/\.test\.\w+$/.test(path) && !within(join(this.#root, GENERATED_DIR));
    if (!isCrd && !isCode) return;
    this.#changes.add(isCrd || path === join(this.#root, CONFIG_FILE) ? "crds" : "code");
  }

  async #catchUp(change: Change, signal: AbortSignal): Promise<void> {
    const startedMs = performance.now();
    try {
      const areTypesStale = this.#convertedNames() !== this.#convertedWhenGenerated;
      if (change === "crds" || this.#crdsFailed || areTypesStale) await this.#regenerate();
      const names = await this.#restart(signal);
      this.#output.print(`Running ${names.join(", ")} (ready in ${Math.round(performance.now() - startedMs)} ms)`);
      this.#checkTypes(signal);
    } catch (error) {
      if (!signal.aborted) {
        this.#output.error(
          `${messageOf(error)}\n${this.#running ? "The last good version is still running. " : ""}Save to try again.`,
        );
      }
    }
  }

  async #regenerate(): Promise<void> {
    this.#crdsFailed = true;
    this.#config = await loadConfig(this.#root);
    this.#watcher.add(this.#crdInputs());
    await generate({ root: this.#root, inputs: [], reporter: this.#output });
    const crds = await ownCrds(this.#root, this.#config);
    for (const finding of compareCrds(this.#installedCrds, assumeConverted(crds, convertedKinds(this.#root))).filter(
      isBreaking,
    )) {
      this.#output.warn(`Breaking change in ${describeFinding(finding)}`);
    }
    await this.#cluster.backend.install(crdPaths(this.#root, this.#config));
    this.#installedCrds = crds;
    this.#convertedWhenGenerated = this.#convertedNames();
    this.#crdsFailed = false;
    this.#output.print("Regenerated the types and reinstalled the CRDs.");
  }

  async #restart(signal: AbortSignal): Promise<string[]> {
    const folder = mkdtempSync(join(tmpdir(), "kubewright-"));
    const bundle = join(folder, "controllers.mjs");
    const worker = this.#spare;
    try {
      await build(localBundle(this.#root, partsEntry(this.#root), bundle)).catch((error) =>
        Promise.reject(explainBuildFailure(error)),
      );
      const { permissions, webhookReads, converted, hasRemote, thingMakers, needRecords } = await abortable(
        worker.ask<"loaded">({ type: "load", bundle, only: this.#only }),
        signal,
      );
      this.#hasLoadedExternals ||= thingMakers.length > 0;
      const second = hasRemote && (await this.#cluster.startSecond());
      if (second) this.#output.print(howToUseSecond(second));
      if (this.#hint) this.#output.print(this.#hint);
      this.#hint = undefined;
      const { namespaces } = this.#config;
      const namespaceSelector = namespaceSelectorOf(this.#config);
      const labelSelector = selectorText(this.#config.labelSelector);
      await this.#running?.kill();
      this.#running = undefined;
      const operatorHome = this.#cluster.backend.throwaway ? undefined : operatorNamespace(this.#config);
      const endpoints: Record<string, Endpoint> = {};
      for (const [name, needed] of Object.entries(permissions)) {
        const granted = namespaceSelector ? followingNamespaces(needed) : needed;
        // A real cluster's resources outlast this process, and so must their records.
        const home = needRecords.includes(name) ? operatorHome : undefined;
        endpoints[name] = await this.#cluster.endpointFor(name, granted, namespaces, home);
      }
      await this.#cluster.keepConversions(converted);
      const webhooks = await this.#cluster.webhookAccess(webhookReads, namespaces);
      if (webhookReads && !webhooks) this.#output.warn(WEBHOOKS_SKIPPED);
      if (namespaceSelector) this.#output.warn(`Only namespaces whose labels match ${namespaceSelector} are watched.`);
      const start = {
        type: "start",
        endpoints,
        webhooks,
        namespaces,
        namespaceSelector,
        labelSelector,
        yieldsToLeaderIn: operatorHome,
      } as const;
      await abortable(worker.ask(start), signal);
      this.#running = worker;
      this.#thingMakers = thingMakers;
      return [...Object.keys(endpoints), ...(webhooks ? [WEBHOOKS] : [])];
    } finally {
      if (this.#running !== worker) await worker.kill();
      this.#spare = this.#newWorker();
      rmSync(folder, { recursive: true, force: true });
    }
  }

  /** In the background, since the compiler takes longer than a restart. */
  #checkTypes(signal: AbortSignal): void {
    typeErrors(this.#root, signal).then(
      (errors) => errors && this.#output.error(`The controllers run, but do not compile:\n${errors}`),
      (error) => this.#output.warn(`Types are not being checked. ${messageOf(error)}`),
    );
  }

  #newWorker(): WorkerHandle {
    return new WorkerHandle(
      this.#root,
      () => this.#closed || this.#output.error("The controllers' process exited. Save to start it again."),
    );
  }
}
