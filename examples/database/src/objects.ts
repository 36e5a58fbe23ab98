// What a Database's children look like.
import type { Init, Stored } from "kubewright";
import type { Container, Service, StatefulSet } from "kubewright/kinds";
import type { Database } from "./generated/db.kubewright.dev/v2/index.js";
import type { ServiceMonitor } from "./generated/monitoring.coreos.com/v1/index.js";

type Db = Stored<typeof Database>;

/** On a Database's pods and claims, with its name. */
export const DATABASE_LABEL = "db.kubewright.dev/database";
/** On a pod that has been told its role: `primary` or `replica`. */
export const ROLE_LABEL = "db.kubewright.dev/role";

const PORT = { name: "sql", port: 5432 };
const METRICS_PORT = { name: "metrics", port: 9187 };

export function labelsOf(db: Db): Record<string, string> {
  return { [DATABASE_LABEL]: db.metadata.name };
}

export function primaryHost(db: Db): string {
  return `${db.metadata.name}-primary`;
}

/** A container of the engine that knows the password. */
export function engineContainer(db: Db): Container {
  const password = { secretKeyRef: { name: db.metadata.name, key: "password" } };
  return { name: "engine", image: db.spec.image, env: [{ name: "PASSWORD", valueFrom: password }] };
}

/** Gives each pod a name in DNS. */
export function podsService(db: Db): Init<typeof Service> {
  return {
    metadata: { labels: labelsOf(db) },
    spec: { clusterIP: "None", selector: labelsOf(db), ports: [PORT, METRICS_PORT] },
  };
}

export function primaryService(db: Db): Init<typeof Service> {
  return {
    metadata: { name: primaryHost(db) },
    spec: { selector: { ...labelsOf(db), [ROLE_LABEL]: "primary" }, ports: [PORT] },
  };
}

export function monitor(db: Db): Init<typeof ServiceMonitor> {
  return { spec: { selector: { matchLabels: labelsOf(db) }, endpoints: [{ port: METRICS_PORT.name }] } };
}

export function statefulSet(db: Db): Init<typeof StatefulSet> {
  const { name } = db.metadata;
  const volumeMounts = [
    { name: "data", mountPath: "/var/lib/engine" },
    { name: "settings", mountPath: "/etc/engine" },
  ];
  return {
    spec: {
      replicas: db.spec.instances,
      serviceName: name,
      // One pod that is down must not keep the others from starting.
      podManagementPolicy: "Parallel",
      selector: { matchLabels: labelsOf(db) },
      template: {
        metadata: { labels: labelsOf(db) },
        spec: {
          priorityClassName: db.spec.priorityClassName,
          containers: [{ ...engineContainer(db), volumeMounts, readinessProbe: { tcpSocket: { port: PORT.port } } }],
          volumes: [{ name: "settings", configMap: { name } }],
        },
      },
      volumeClaimTemplates: [
        {
          metadata: { name: "data" },
          spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: db.spec.storage } } },
        },
      ],
    },
  };
}
