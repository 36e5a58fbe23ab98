// What the config's `metrics` adds to the manifests.
import {
  ClusterRole,
  ClusterRoleBinding,
  Secret,
  Service,
  ServiceAccount,
} from "../../../runtime/resource/kinds.generated.js";
import type { ObjectMeta, StringMap } from "../../../runtime/resource/metadata.js";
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

/** Gives the labels of an object that Prometheus selects, from ours. */
export type WithLabels = (ours: StringMap) => unknown;

function bindingOf(metadata: ObjectMeta, role: string, account: string, namespace: string): object {
  return new ClusterRoleBinding({
    metadata,
    roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: role },
    subjects: [{ kind: "ServiceAccount", name: account, namespace }],
  });
}

/** The ServiceMonitor, and for secure metrics a token that may get nothing else. OpenShift refuses Prometheus's own. */
export function monitorObjects(place: MetricsPlace, isSecure: boolean, withLabels: WithLabels): object[] {
  const { namespace } = place;
  const [metrics, reader] = [metadataOf(place, "metrics"), metadataOf(place, "metrics-scraper")];
  // Each pod makes its own certificate, so there is none to check it against.
  const secure = {
    scheme: "https",
    authorization: { type: "Bearer", credentials: { name: reader.name, key: "token" } },
    tlsConfig: { insecureSkipVerify: true },
  };
  const monitor = {
    apiVersion: "monitoring.coreos.com/v1",
    kind: "ServiceMonitor",
    metadata: { name: metrics.name, namespace, labels: withLabels(metrics.labels) },
    spec: { selector: { matchLabels: metrics.labels }, endpoints: [{ port: "metrics", ...(isSecure && secure) }] },
  };
  if (!isSecure) return [monitor];
  const annotations = { "kubernetes.io/service-account.name": reader.name };
  return [
    new ServiceAccount({ metadata: { ...reader, namespace } }),
    new Secret({ metadata: { ...reader, namespace, annotations }, type: "kubernetes.io/service-account-token" }),
    bindingOf(reader, metadataOf(place, "metrics-reader").name, reader.name, namespace),
    monitor,
  ];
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
  const role = metadataOf(place, "metrics-auth").name;
  return bindingOf(metadataOf(place, `metrics-auth-${name}`), role, account, place.namespace);
}
