// Alert rules and a Grafana dashboard for the runtime's metrics.
import { ConfigMap } from "../../../runtime/resource/kinds.generated.js";
import type { StringMap } from "../../../runtime/resource/metadata.js";
import type { MetricsPlace, WithLabels } from "../manifests/metrics.js";

/** The labels that the ServiceMonitor's targets get. */
function selectorOf({ project, namespace }: MetricsPlace): string {
  return `job="${project}-metrics",namespace="${namespace}"`;
}

function metadataOf({ project, namespace }: MetricsPlace, suffix: string, withLabels: WithLabels): object {
  return { name: `${project}-${suffix}`, namespace, labels: withLabels({ "app.kubernetes.io/part-of": project }) };
}

export interface Alerted {
  /** Their names. */
  readonly controllers: readonly string[];
  readonly shards: readonly string[];
  readonly scalesOut: boolean;
}

export function prometheusRule(
  place: MetricsPlace,
  { controllers, shards, scalesOut }: Alerted,
  withLabels: WithLabels,
): object {
  const ours = selectorOf(place);
  const alert = (name: string, severity: string, wait: string, expr: string, summary: string): object => ({
    alert: `Kubewright${name}`,
    expr,
    for: wait,
    labels: { severity, operator: place.project },
    annotations: { summary },
  });
  const ofControllers = [
    alert(
      "NoLeader",
      "critical",
      "5m",
      `max by (name) (leader_election_master_status{${ours}}) == 0`,
      "Nobody holds the Lease {{ $labels.name }}.",
    ),
    alert(
      "RunsFailing",
      "warning",
      "15m",
      `sum by (controller) (rate(controller_runtime_reconcile_errors_total{${ours}}[5m])) > 0`,
      "Runs of {{ $labels.controller }} keep failing. Its log says why.",
    ),
    alert(
      "ResourcesNotReady",
      "warning",
      "30m",
      `sum by (controller) (kubewright_resources{${ours},ready!="True"}) > 0`,
      "{{ $value }} resources of {{ $labels.controller }} are not ready. kubewright explain says why.",
    ),
    alert(
      "ResourcesSlowed",
      "warning",
      "15m",
      `sum by (controller) (max_over_time(kubewright_resources_slowed{${ours}}[5m])) > 0`,
      "Resources of {{ $labels.controller }} are in a loop. Look for Events with the reason Slowed.",
    ),
  ];
  // Only a replica that shares the work reports buckets, so a controller or a shard with none reports nothing.
  const unreported = controllers.flatMap((name) =>
    (shards.length > 0 ? shards.map((shard) => `,shard="${shard}"`) : [""]).map(
      (inShard) =>
        `sum by (controller, shard) (absent(kubewright_buckets_held{${ours},controller="${name}"${inShard}}))`,
    ),
  );
  const ofBuckets = alert(
    "BucketsUnheld",
    "critical",
    "5m",
    [`max by (controller, shard) (kubewright_buckets_unheld{${ours}}) > 0`, ...unreported].join(" or "),
    "No replica holds some buckets of {{ $labels.controller }}, so their resources are not reconciled.",
  );
  const rules = [
    alert("Down", "critical", "5m", `absent(up{${ours}} == 1)`, "No pod of the operator can be scraped."),
    ...(controllers.length > 0 ? [...ofControllers, ...(scalesOut ? [ofBuckets] : [])] : []),
    alert(
      "WebhookFailing",
      "critical",
      "5m",
      `sum by (webhook) (rate(controller_runtime_webhook_requests_total{${ours},code!="200"}[5m])) > 0`,
      "The webhook {{ $labels.webhook }} is failing requests.",
    ),
    alert(
      "WebhookCertificateExpiring",
      "warning",
      "1h",
      `min(kubewright_webhook_ca_expiry_timestamp_seconds{${ours}}) - time() < 14 * 86400`,
      "The webhooks' certificate ends within 14 days, and has not been replaced.",
    ),
  ];
  const spec = { groups: [{ name: place.project, rules }] };
  return {
    apiVersion: "monitoring.coreos.com/v1",
    kind: "PrometheusRule",
    metadata: metadataOf(place, "alerts", withLabels),
    spec,
  };
}

/** Grafana's sidecar loads a ConfigMap that has this label. */
export function dashboard(place: MetricsPlace): object {
  const ours = selectorOf(place);
  const rate = (metric: string, by: string): string => `sum by (${by}) (rate(${metric}{${ours}}[5m]))`;
  const slowest = (metric: string, by: string): string =>
    `histogram_quantile(0.99, ${rate(`${metric}_bucket`, `le, ${by}`)})`;
  const graphs = [
    ["Resources by ready state", "short", `sum by (controller, ready) (kubewright_resources{${ours}})`],
    ["Resources being slowed", "short", `sum by (controller) (kubewright_resources_slowed{${ours}})`],
    ["Runs", "ops", rate("controller_runtime_reconcile_total", "controller, result")],
    ["Run time, 99th percentile", "s", slowest("controller_runtime_reconcile_time_seconds", "controller")],
    ["Queue depth", "short", `sum by (name) (workqueue_depth{${ours}})`],
    ["Requests to the API server", "reqps", rate("rest_client_requests_total", "method, code")],
    ["Webhook time, 99th percentile", "s", slowest("controller_runtime_webhook_latency_seconds", "webhook")],
    ["Memory", "bytes", `sum by (pod) (process_resident_memory_bytes{${ours}})`],
  ];
  const datasource = { type: "prometheus", uid: "${datasource}" };
  const panels = graphs.map(([title, unit, expr], index) => ({
    id: index + 1,
    type: "timeseries",
    title,
    datasource,
    gridPos: { x: (index % 2) * 12, y: Math.floor(index / 2) * 8, w: 12, h: 8 },
    fieldConfig: { defaults: { unit }, overrides: [] },
    targets: [{ refId: "A", expr }],
  }));
  const templating = { list: [{ name: "datasource", type: "datasource", query: "prometheus" }] };
  const model = {
    title: `${place.project} operator`,
    schemaVersion: 39,
    time: { from: "now-6h", to: "now" },
    templating,
    panels,
  };
  return new ConfigMap({
    metadata: metadataOf(place, "dashboard", (ours): StringMap => ({ ...ours, grafana_dashboard: "1" })),
    data: { [`${place.project}.json`]: JSON.stringify(model) },
  });
}
