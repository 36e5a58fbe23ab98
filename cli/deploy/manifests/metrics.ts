// What the config's `metrics` adds to the manifests.
import { ClusterRole, ClusterRoleBinding, Service } from "../../../runtime/resource/kinds.generated.js";
import type { Component } from "./component.js";
import { PORT, projectLabel, SECURE_METRICS } from "./deployment.js";

export interface MetricsPlace {
  readonly project: string;
  readonly namespace: string;
}

function metadataOf({ project }: MetricsPlace, suffix: string): { name: string; labels: Record<string, string> } {
  return {
    name: `${project}-${suffix}`,
    labels: { "app.kubernetes.io/name": "metrics", "app.kubernetes.io/part-of": project },
  };
}

/** Lists every pod, as one that is not ready has the metrics that matter most. */
export function metricsService(place: MetricsPlace, isSecure: boolean): object {
  const { name, containerPort } = isSecure ? SECURE_METRICS.port : { name: "http", containerPort: PORT };
  return new Service({
    metadata: { ...metadataOf(place, "metrics"), namespace: place.namespace },
    spec: {
      clusterIP: "None",
      publishNotReadyAddresses: true,
      selector: projectLabel(place.project),
      ports: [{ name: "metrics", port: containerPort, targetPort: name }],
    },
  });
}

export function serviceMonitor(place: MetricsPlace, isSecure: boolean): object {
  const metadata = { ...metadataOf(place, "metrics"), namespace: place.namespace };
  // Each pod makes its own certificate, so there is none to check it against.
  const secure = {
    scheme: "https",
    bearerTokenFile: "/var/run/secrets/kubernetes.io/serviceaccount/token",
    tlsConfig: { insecureSkipVerify: true },
  };
  const spec = {
    selector: { matchLabels: metadata.labels },
    endpoints: [{ port: "metrics", ...(isSecure && secure) }],
  };
  return { apiVersion: "monitoring.coreos.com/v1", kind: "ServiceMonitor", metadata, spec };
}

/** The role for checking a caller, and the role that a caller needs. */
export function secureMetricsRoles(place: MetricsPlace): object[] {
  const reviews = { "authentication.k8s.io": "tokenreviews", "authorization.k8s.io": "subjectaccessreviews" };
  return [
    new ClusterRole({
      metadata: metadataOf(place, "metrics-auth"),
      rules: Object.entries(reviews).map(([group, resource]) => ({
        apiGroups: [group],
        resources: [resource],
        verbs: ["create"],
      })),
    }),
    new ClusterRole({
      metadata: metadataOf(place, "metrics-reader"),
      rules: [{ nonResourceURLs: ["/metrics"], verbs: ["get"] }],
    }),
  ];
}

/** Each component has its own, so that applying one leaves the others' alone. `account` is what its pods run as. */
export function secureMetricsBinding(place: MetricsPlace, { name }: Component, account: string): object {
  return new ClusterRoleBinding({
    metadata: metadataOf(place, `metrics-auth-${name}`),
    roleRef: {
      apiGroup: "rbac.authorization.k8s.io",
      kind: "ClusterRole",
      name: metadataOf(place, "metrics-auth").name,
    },
    subjects: [{ kind: "ServiceAccount", name: account, namespace: place.namespace }],
  });
}
