import type { Config } from "../../../runtime/operator/config.js";
import type { Account } from "../../../tooling/rbac/rbac-objects.js";
import { variableFor } from "../../../runtime/operator/settings.js";
import {
  type ContainerPort,
  Deployment,
  type DeploymentStrategy,
  PodDisruptionBudget,
} from "../../../runtime/resource/kinds.generated.js";
import type { StringMap } from "../../../runtime/resource/metadata.js";
import { withPodTemplate } from "./pod-template.js";

export const PORT = 8080;
export const DEFAULT_REPLICAS = 2;
/** In place of a number of replicas: someone else sets it. */
export const AUTOSCALED = "autoscaled";
const SECURE_PORT = 8443;
/** What `metrics.secure` adds to a container. */
export const SECURE_METRICS = {
  variables: { [variableFor("secure-metrics-port")]: String(SECURE_PORT) },
  port: { name: "https", containerPort: SECURE_PORT },
};
/** There is no memory limit, as the caches grow with the cluster. */
const DEFAULT_RESOURCES = { requests: { cpu: "50m", memory: "128Mi" } };

export interface DeploymentModel {
  readonly name: string;
  readonly account: Account;
  readonly labels: StringMap;
  readonly image: string;
  /** With none, an apply leaves the number as it is. */
  readonly replicas: number | undefined;
  /** They go before the config's `env`, unless that has the same name. */
  readonly variables: Readonly<Record<string, string>>;
  /** Beside that of the probes. */
  readonly ports?: readonly ContainerPort[];
  readonly strategy?: DeploymentStrategy | undefined;
}

/** Is on all of a project's pods, and on nothing else. */
export const PROJECT_LABEL = "kubewright.dev/operator";

export function projectLabel(project: string): StringMap {
  return { [PROJECT_LABEL]: project };
}

/** A tag can move, so it is pulled anew. `localhost/` is no registry: such an image was loaded onto the node. */
function pullPolicyOf(image: string): string {
  return image.includes("@") || image.startsWith("localhost/") ? "IfNotPresent" : "Always";
}

/** The pods with these labels are evicted one at a time. A lone pod, or one that is not ready, holds up no drain. */
export function disruptionBudget(metadata: Account & { readonly labels: StringMap }): PodDisruptionBudget {
  return new PodDisruptionBudget({
    metadata,
    spec: { maxUnavailable: 1, unhealthyPodEvictionPolicy: "AlwaysAllow", selector: { matchLabels: metadata.labels } },
  });
}

/** It passes the `restricted` Pod Security level. */
export function operatorDeployment(
  model: DeploymentModel,
  { name: project, deployment = {}, metrics = {} }: Config,
): Deployment {
  const { name, account, labels, image } = model;
  const given = deployment.env ?? [];
  const env = Object.entries({ ...model.variables, ...(metrics.secure && SECURE_METRICS.variables) }).flatMap(
    ([key, value]) => (given.some((it) => it.name === key) ? [] : { name: key, value }),
  );
  const probe = (path: string): { httpGet: { path: string; port: string }; timeoutSeconds: number } => ({
    httpGet: { path, port: "http" },
    timeoutSeconds: 5,
  });
  const container = {
    name: "operator",
    image,
    imagePullPolicy: pullPolicyOf(image),
    env: [...env, ...given],
    ports: [
      { name: "http", containerPort: PORT },
      ...(model.ports ?? []),
      ...(metrics.secure ? [SECURE_METRICS.port] : []),
    ],
    livenessProbe: { ...probe("/healthz"), initialDelaySeconds: 10, failureThreshold: 6 },
    readinessProbe: { ...probe("/readyz"), periodSeconds: 5 },
    resources: deployment.resources ?? DEFAULT_RESOURCES,
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ["ALL"] } },
    volumeMounts: [{ name: "tmp", mountPath: "/tmp" }],
  };
  const template = {
    metadata: {
      labels: { ...labels, ...projectLabel(project) },
      // The cluster autoscaler never removes a node whose pods have local data, unless they say that it can go.
      annotations: { "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes": "tmp" },
    },
    spec: {
      serviceAccountName: account.name,
      imagePullSecrets: deployment.imagePullSecrets?.map((secret) => ({ name: secret })),
      // A Service called kubewright would otherwise set KUBEWRIGHT_PORT.
      enableServiceLinks: false,
      terminationGracePeriodSeconds: 30,
      // No uid is named, as OpenShift picks its own. Elsewhere the image's holds.
      securityContext: { runAsNonRoot: true, seccompProfile: { type: "RuntimeDefault" } },
      topologySpreadConstraints: [
        {
          maxSkew: 1,
          topologyKey: "kubernetes.io/hostname",
          whenUnsatisfiable: "ScheduleAnyway",
          labelSelector: { matchLabels: labels },
        },
      ],
      containers: [container],
      volumes: [{ name: "tmp", emptyDir: {} }],
    },
  };
  return new Deployment({
    metadata: { name, namespace: account.namespace, labels },
    spec: {
      replicas: model.replicas,
      strategy: model.strategy,
      selector: { matchLabels: labels },
      template: withPodTemplate(template, deployment.podTemplate),
    },
  });
}
