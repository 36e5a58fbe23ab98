// One cluster of a `reconcileOnce`: the given objects, and a client whose writes are recorded.
import type { Client } from "../../runtime/client/client.js";
import { APPLIED_HASH } from "../../runtime/controller/children/desired-child.js";
import type { Definition } from "../../runtime/controller/define/definition.js";
import { systemClock } from "../../runtime/core/clock.js";
import { valueAt } from "../../runtime/core/json.js";
import type { Logger } from "../../runtime/core/logger.js";
import { type Kind, type ObjectInit, sameKind } from "../../runtime/resource/kind.js";
import { CustomResourceDefinition } from "../../runtime/resource/kinds.generated.js";
import type { StoredObject } from "../../runtime/resource/metadata.js";
import { connectTo } from "../control-plane/endpoint.js";
import type { ExecHandler } from "../control-plane/kubelet/exec-handler.js";
import type { GivenCrds } from "./given-crds.js";
import { GivenKinds } from "./given-kinds.js";
import type { GivenObjects } from "./given-objects.js";
import { ObjectOverlay } from "./object-overlay.js";
import { type Given, offlineServer } from "./offline-server.js";
import type { BaseObjects } from "./overlay-cache.js";
import { type Asked, recordWrite } from "./recorded-writes.js";
import type { SimulatedCluster } from "./simulated-target.js";

/** What all clusters of one run share. */
export interface OfflineRun {
  readonly definition: Definition;
  readonly resource: StoredObject;
  readonly namespace: string;
  readonly now: number;
  readonly logger: Logger;
  readonly refuse: (what: string) => Error;
}

type Pods = Pick<Given, "exec" | "logs" | "evict">;
type GivenPods = { readonly [Key in keyof Pods]?: Pods[Key] | undefined };

export interface Contents extends Pick<Given, "ownerMark"> {
  /** `others` and `children` are added to these two. */
  readonly objects: GivenObjects;
  readonly crds: GivenCrds;
  readonly others: readonly ObjectInit[];
  readonly children: readonly ObjectInit[];
  readonly asChild: (child: StoredObject) => StoredObject;
  readonly declared: readonly Kind[];
  readonly absent: readonly Kind[];
  /** It gets each write. */
  readonly asked: Asked;
  readonly pods: GivenPods;
}

export interface OfflineCluster extends SimulatedCluster {
  readonly client: Client;
  readonly existing: readonly StoredObject[];
  readonly objectsOf: (kind: Kind) => BaseObjects;
}

const NO_HANDLER: ExecHandler = () => {
  throw new Error("Nothing answers exec. Give reconcileOnce the option exec.");
};
const ESTABLISHED = { conditions: [{ type: "Established", status: "True" }] };
export const NOWHERE = { server: "https://cluster.invalid", tls: {}, token: "" };

export async function offlineCluster(run: OfflineRun, contents: Contents): Promise<OfflineCluster> {
  const { definition, resource, namespace, now, logger, refuse } = run;
  const { objects, crds, others, children, ownerMark, asked } = contents;
  const kinds = new GivenKinds(contents.declared, crds, contents.absent, refuse);
  for (const crd of [...others, ...children].filter(isCrd)) crds.install(crd);
  const existing: StoredObject[] = [];
  for (const [index, given] of [...others, ...children].map(asExisting).entries()) {
    const kind = kindOf(given, kinds.all);
    if (kinds.isAbsent(kind)) continue;
    const named = { ...given, metadata: { name: resource.metadata.name, ...given.metadata } };
    const object = index < others.length ? given : contents.asChild(objects.completed(kind, named));
    existing.push(objects.put(kind, await crds.existing(kind, objects.completed(kind, object))));
  }

  const fieldManager = `kubewright-${definition.name}`;
  const server = offlineServer({ objects, crds, resource, ownerMark, fieldManager, ...podsOf(contents.pods, asked) });
  const overlay = new ObjectOverlay(server, {
    onRefused: refuse,
    onWrite(call, written) {
      recordWrite(asked, resource, call, written);
      if (isCrd(written) && call.verb !== "delete") crds.install(written);
    },
  });
  const client = connectTo({ ...NOWHERE, namespace }, { logger, clock: { ...systemClock, now: () => now } }).derive(
    { fieldManager, backend: overlay },
    // Only a watch and discovery go past the backend.
    {
      send: ({ path }) =>
        Promise.reject(refuse(path.includes("watch=") ? "a watch" : "which kinds the cluster serves")),
    },
  );
  return { client, overlay, kinds, existing, objectsOf: (kind) => objects.baseOf(kind, !kinds.isAbsent(kind)) };
}

/** The answers of pods, which also note what they were asked. */
function podsOf(options: GivenPods, asked: Asked): Pods {
  const { exec = NO_HANDLER, logs = {}, evict = () => true } = options;
  return {
    logs,
    exec(call) {
      asked.execs.push(call);
      return exec(call);
    },
    evict(pod) {
      const isAllowed = evict(pod);
      if (isAllowed) asked.evicted.push(pod);
      return isAllowed;
    },
  };
}

function isCrd({ apiVersion = "", kind = "" }: ObjectInit): boolean {
  return sameKind({ apiVersion, kind }, CustomResourceDefinition);
}

/** Without its hash no child looks applied already, so every apply is recorded. A CRD with no status is established. */
function asExisting(given: ObjectInit): ObjectInit {
  const object = isCrd(given) && !valueAt(given, ["status"]) ? { ...given, status: ESTABLISHED } : given;
  const { [APPLIED_HASH]: hash, ...annotations } = object.metadata?.annotations ?? {};
  return hash === undefined ? object : { ...object, metadata: { ...object.metadata, annotations } };
}

function kindOf({ apiVersion, kind, metadata }: ObjectInit, kinds: readonly Kind[]): Kind {
  const found = kinds.find((known) => known.apiVersion === apiVersion && known.kind === kind);
  if (found) return found;
  const what = `The object ${metadata?.name} is a ${apiVersion} ${kind}, which the controller has not declared`;
  throw new TypeError(
    `${what}. Make each object with its class, as in new ConfigMap({ ... }), or add its CRD to crds.`,
  );
}
