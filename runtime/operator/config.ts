import type { EnvVar, PodTemplateSpec, ResourceRequirements } from "../resource/kinds.generated.js";
import type { Selector } from "../resource/selector.js";

/** Any part of a pod template. */
type PartOf<T> = T extends readonly (infer Item)[]
  ? readonly PartOf<Item>[]
  : T extends object
    ? { readonly [Key in keyof T]?: PartOf<T[Key]> }
    : T;

/** The default export of `kubewright.config.ts`. Paths are relative to that file. */
export interface Config {
  /** Prefixes the names of what is deployed. */
  readonly name: string;
  /** Files and folders of the CRDs that the project controls and installs. */
  readonly crds?: readonly string[];
  /** CRDs that someone else controls and installs. They get types and no stub. */
  readonly readCrds?: readonly string[];
  /** By a CRD's name, the fields that its versions may lose, or default differently. `manifests` refuses any other. */
  readonly intendedDifferences?: Readonly<Record<string, readonly string[]>>;
  /** The namespaces to watch. Default: all. */
  readonly namespaces?: readonly string[];
  /** Watches the namespaces whose labels match, as they come and go. It takes the place of `namespaces`. */
  readonly namespaceSelector?: Selector | undefined;
  /** Every replica works, each on its share of the resources. */
  readonly scaleOut?: {
    /** The parts that are shared out, and so the most replicas that can work. From 1 to 256. Default: 32. */
    readonly buckets?: number;
  };
  /** Reconciles only the resources that match. */
  readonly labelSelector?: Selector;
  /** Disjoint label selectors by shard name. Each gets a Deployment and a Lease of its own. */
  readonly shards?: Readonly<Record<string, Selector>>;
  /** Makes `--combined` the default: one image and one Deployment for all controllers. */
  readonly combined?: boolean;
  /** The timing of the Leases. The defaults are 15,000, 10,000 and 2,000. */
  readonly leaderElection?: {
    readonly leaseDurationMs?: number;
    readonly renewDeadlineMs?: number;
    readonly retryPeriodMs?: number;
  };
  readonly metrics?: {
    /** Adds a Service, and a ServiceMonitor for the Prometheus operator. */
    readonly serviceMonitor?: boolean;
    /** Added to the ServiceMonitor and the alert rules, for a Prometheus that selects them by label. */
    readonly labels?: Readonly<Record<string, string>>;
    /** Serves `/metrics` over TLS, and only to callers whom RBAC allows to get that path. */
    readonly secure?: boolean;
  };
  /** Sends OpenTelemetry spans, as the standard `OTEL_*` variables say. */
  readonly tracing?: boolean;
  /** Adds the project's kinds to the cluster's `view`, `edit` and `admin` roles. */
  readonly userRoles?: boolean;
  /** How what is in `src/webhooks` is deployed. */
  readonly webhooks?: {
    /** Who issues their certificate. Default: `self`, which needs nothing else in the cluster. */
    readonly certificates?: "self" | "cert-manager";
    /** Default: 2. */
    readonly replicas?: number;
    /** Of the pods and of their Service. Default: 9443. */
    readonly port?: number;
  };
  readonly image?: {
    /** Images are called `<repository>/<controller>`. `build --push` overrides it. Default: `localhost/<name>`. */
    readonly repository?: string;
    /** Default: `latest`. */
    readonly tag?: string;
    /** A registry reference or `oci:DIR`. Default: distroless Node 24, non-root. */
    readonly base?: string;
    /** Default: `linux/amd64` and `linux/arm64`, as far as the base has them. */
    readonly platforms?: readonly string[];
  };
  readonly deployment?: {
    /** Where the operator runs. Default: `<name>-system`. */
    readonly namespace?: string;
    /** Default: 2, a leader and a standby. With `"autoscaled"` the manifests name no number, so an autoscaler's holds. */
    readonly replicas?: number | "autoscaled";
    /** Keeps the Roles in a deleted namespace until its resources are finalized, by an admission policy. Default: true. */
    readonly protectRoles?: boolean;
    readonly resources?: ResourceRequirements;
    readonly env?: readonly EnvVar[];
    /** The names of Secrets. */
    readonly imagePullSecrets?: readonly string[];
    /** Merged into each Deployment's, by the names of containers, volumes and variables. Our container is `operator`. */
    readonly podTemplate?: PartOf<PodTemplateSpec>;
  };
}

export function operatorNamespace({ name, deployment }: Pick<Config, "name" | "deployment">): string {
  return deployment?.namespace ?? `${name}-system`;
}
