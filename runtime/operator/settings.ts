/** The process's flags. Each is also the variable `KUBEWRIGHT_<NAME>`, which a flag overrides. */
export const SETTINGS = {
  kubeconfig: ["path", "default: KUBECONFIG, the pod's account, then ~/.kube/config"],
  context: ["name", "a context of the kubeconfig"],
  namespaces: ["a,b", "the namespaces to watch (default: the config's, or all)"],
  "namespace-selector": ["selector", "watch the namespaces whose labels match (default: the config's)"],
  "scale-out-buckets": [
    "number",
    "share the work among replicas in so many parts, or 0 not to (default: the config's)",
  ],
  "label-selector": ["selector", "reconcile only the resources that match"],
  shard: ["name", "one of the config's shards, or the name for this selector's Leases"],
  "leader-elect": [
    "true|false",
    "default: true in a pod; elsewhere it takes no Lease, and refuses to work beside a leader",
  ],
  "lease-duration-ms": ["number", "how long others wait for a silent leader (default: the config's, or 15000)"],
  "renew-deadline-ms": ["number", "how long a leader goes on without a renewal (default: the config's, or 10000)"],
  "retry-period-ms": ["number", "between tries at the Lease (default: the config's, or 2000)"],
  port: ["number", "for /healthz, /readyz and /metrics (default: 8080 in a pod, else none)"],
  "secure-metrics-port": ["number", "moves /metrics here, with TLS and a check of the caller's token"],
  "webhook-port": ["number", "for --only webhooks (default: the config's, or 9443)"],
  "webhook-certificates": ["self|cert-manager", "for --only webhooks (default: the config's, or self)"],
  host: ["address", "for those ports (default: all)"],
  "grace-period-ms": ["number", "how long SIGTERM waits for runs in progress (default: 25000)"],
  "log-level": ["debug|info|warn|error", "default: info"],
  "log-format": ["json|text", "default: text on a terminal"],
} as const;

export type Settings = { readonly [Name in keyof typeof SETTINGS]?: string | undefined };

export function variableFor(name: keyof typeof SETTINGS): string {
  return `KUBEWRIGHT_${name.toUpperCase().replaceAll("-", "_")}`;
}
