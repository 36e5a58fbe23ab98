// Removes what the plain manifests installed, in the one order that strands nothing. It can be run again after any stop.
import type { Client } from "../../runtime/client/client.js";
import { sleep } from "../../runtime/core/clock.js";
import { describeRemaining, findRemaining, type Remaining } from "../../runtime/operator/uninstall/remaining.js";
import { resumeControllers, stopControllers } from "../../runtime/operator/uninstall/stop-controllers.js";
import { CustomResourceDefinition } from "../../runtime/resource/kinds.generated.js";
import { describe } from "../../runtime/resource/metadata.js";
import { InputError } from "../../tooling/manifest/input-error.js";
import { crdGuardName } from "../deploy/manifests/crd-guard.js";
import type { Project } from "../../generator/project/project.js";
import { watchedNamespaces } from "../deploy/watched-namespaces.js";
import type { Installation, Installed } from "./installation.js";
import { namesOf, outOfScope, resourcesOf, uncollectedChildren } from "./resources.js";

const POLL_MS = 1000;

export interface UninstallOptions {
  /** What becomes of the resources of the project's kinds. With `refuse` and `delete`, the CRDs go too. */
  readonly resources: "refuse" | "delete" | "keep";
  readonly dryRun: boolean;
  /** For each wait. */
  readonly timeoutMs: number;
  readonly say: (line: string) => void;
}

function assertNone(remaining: readonly Remaining[], outcome = "The operator stays."): void {
  const some = remaining.filter(({ names }) => names.length > 0);
  if (some.length > 0) throw new InputError(`${outcome}\n${describeRemaining(some)}`);
}

export class Uninstall {
  readonly #client: Client;
  readonly #project: Project;
  readonly #installation: Installation;
  readonly #options: UninstallOptions;

  constructor(client: Client, project: Project, installation: Installation, options: UninstallOptions) {
    this.#client = client;
    this.#project = project;
    this.#installation = installation;
    this.#options = options;
  }

  async run(): Promise<void> {
    const { plan, crds, objects } = this.#installation;
    const keepsCrds = this.#options.resources === "keep";
    const remaining = await findRemaining(this.#client, plan);
    // An earlier run may have been killed while the controllers were stopped.
    if (remaining.length > 0 && !this.#options.dryRun) await resumeControllers(this.#client, plan);
    if (keepsCrds) assertNone(remaining);
    else await this.#emptyCrds();
    if (!this.#options.dryRun) assertNone(await stopControllers(this.#client, plan));

    // A webhook that is down blocks writes, and a CRD whose converter is down cannot be deleted.
    const isConfiguration = ({ kind }: Installed): boolean => kind.kind.endsWith("WebhookConfiguration");
    const isGuard = (it: Installed): boolean =>
      isConfiguration(it) && it.metadata.name === crdGuardName(this.#project.config.name);
    await this.#delete(objects.filter((it) => isConfiguration(it) && !isGuard(it)));
    if (!keepsCrds) {
      await this.#deleteCrds(crds.map(({ metadata }) => ({ kind: CustomResourceDefinition, metadata })));
      await this.#delete(objects.filter(isGuard));
    }
    await this.#delete(objects.filter((it) => !isConfiguration(it)));
  }

  /** Nothing is deleted until it is clear that all can be. */
  async #emptyCrds(): Promise<void> {
    const { plan, crds } = this.#installation;
    const { config } = this.#project;
    const resources = await resourcesOf(this.#client, crds);
    const [reason, inTheWay] =
      this.#options.resources === "delete"
        ? [
            "These are outside this operator's namespaces or selector. Delete them, or use --keep-crds",
            outOfScope(resources, config, await watchedNamespaces(this.#client, config)),
          ]
        : ["Deleting the CRDs would delete these. Add --delete-resources for that, or else --keep-crds", resources];
    assertNone([{ reason, names: namesOf(inTheWay) }]);
    const onOtherKinds = plan.controllers.filter(({ kind }) =>
      crds.every(({ metadata }) => metadata.name !== `${kind.plural}.${kind.apiVersion.split("/")[0]}`),
    );
    assertNone(await findRemaining(this.#client, { ...plan, controllers: onOtherKinds, converted: [] }));

    await this.#delete(resources);
    await this.#waitFor(async () => [
      {
        reason: "These are still there. kubewright explain says why",
        names: namesOf(await resourcesOf(this.#client, crds)),
      },
    ]);
    await this.#waitFor(async () => [
      ...(await findRemaining(this.#client, plan)),
      await uncollectedChildren(this.#client, this.#project, crds),
    ]);
  }

  async #deleteCrds(crds: readonly Installed[]): Promise<void> {
    const late = this.#options.dryRun ? [] : await resourcesOf(this.#client, this.#installation.crds);
    assertNone(
      [{ reason: "These were created meanwhile", names: namesOf(late) }],
      "The operator has stopped, and its CRDs stay. Run this again, or apply the manifests.",
    );
    await this.#delete(crds);
    await this.#waitFor(async () => {
      const live = await Promise.all(crds.map(({ kind, metadata }) => this.#client.get(kind, metadata)));
      return [{ reason: "These are still being deleted", names: namesOf(crds.filter((_, index) => live[index])) }];
    });
  }

  async #delete(objects: readonly Installed[]): Promise<void> {
    const { dryRun, say } = this.#options;
    for (const { kind, metadata } of objects) {
      await this.#client.delete(kind, metadata, { preconditions: { uid: metadata.uid }, dryRun });
      say(`${dryRun ? "Would delete" : "Deleted"} ${describe(kind, metadata)}`);
    }
  }

  async #waitFor(find: () => Promise<readonly Remaining[]>): Promise<void> {
    const { clock } = this.#client;
    const endMs = clock.elapsedMs() + this.#options.timeoutMs;
    while (!this.#options.dryRun) {
      const remaining = await find();
      if (remaining.every(({ names }) => names.length === 0)) return;
      if (clock.elapsedMs() >= endMs) assertNone(remaining, "The time is up. It is safe to run this again.");
      await sleep(POLL_MS, undefined, clock);
    }
  }
}
