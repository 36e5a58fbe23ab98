import type { Config } from "../../runtime/operator/config.js";
import type { Account } from "../../runtime/operator/rbac.js";
import { type ContainerPort, Deployment, type DeploymentStrategy } from "../../runtime/resource/kinds.generated.js";
import type { StringMap } from "../../runtime/resource/metadata.js";

const PORT = 8080;
/** There is no memory limit, as the caches grow with the cluster. */
const DEFAULT_RESOURCES = { requests: { cpu: "50m", memory: "128Mi" } };

export interface DeploymentModel {
  readonly name: string;
  readonly account: Account;
  readonly labels: StringMap;
  readonly image: string;
  readonly replicas: number | undefined;
  /** They go before the config's `env`, unless that has the same name. */
  readonly variables: Readonly<Record<string, string>>;
  /** Beside that of the probes. */
  readonly ports?: readonly ContainerPort[];
  readonly strategy?: DeploymentStrategy;
}

/** It passes the `restricted` Pod Security level. */
export function operatorDeployment(model: DeploymentModel, { deployment = {} }: Config): Deployment {
  const { name, account, labels, image } = model;
  const given = deployment.env ?? [];
  const env = Object.entries(model.variables).flatMap(([key, value]) =>
    given.some((it) => it.name === key) ? [] : { name: key, value },
  );
  const probe = (path: string): { httpGet: { path: string; port: string }; timeoutSeconds: number } => ({
    httpGet: { path, port: "http" },
    timeoutSeconds: 5,
  });
  const container = {
    name: "operator",
    image,
    imagePullPolicy: "IfNotPresent",
    env: [...env, ...given],
    ports: [{ name: "http", containerPort: PORT }, ...(model.ports ?? [])],
    livenessProbe: { ...probe("/healthz"), initialDelaySeconds: 10, failureThreshold: 6 },
    readinessProbe: { ...probe("/readyz"), periodSeconds: 5 },
    resources: deployment.resources ?? DEFAULT_RESOURCES,
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ["ALL"] } },
    volumeMounts: [{ name: "tmp", mountPath: "/tmp" }],
  };
  return new Deployment({
    metadata: { name, namespace: account.namespace, labels },
    spec: {
      replicas: model.replicas ?? 2,
      strategy: model.strategy,
      selector: { matchLabels: labels },
      template: {
        metadata: { labels },
        spec: {
          serviceAccountName: account.name,
          imagePullSecrets: deployment.imagePullSecrets?.map((secret) => ({ name: secret })),
          // A Service called kubewright would otherwise set KUBEWRIGHT_PORT.
          enableServiceLinks: false,
          terminationGracePeriodSeconds: 30,
          securityContext: {
            runAsNonRoot: true,
            runAsUser: 65532,
            runAsGroup: 65532,
            seccompProfile: { type: "RuntimeDefault" },
          },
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
      },
    },
  });
}
