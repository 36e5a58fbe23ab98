import { expect, test } from "vitest";
import { loadProject } from "../../generator/project/project.js";
import { parseObjects } from "../../tooling/manifest/parse.js";
import { mustExec, readTree, scratch } from "../support/files.js";
import { helm, writeChart } from "../support/helm.js";
import { lacks } from "../support/images.js";

test.skipIf(lacks("helm", "promtool"))(
  "promtool accepts the alerts and the dashboard's queries, and an alert fires",
  async () => {
    const chart = await writeChart(await loadProject("examples/webapp"));
    const { stdout } = await helm(["template", chart, "--namespace", "ops"], {
      metrics: { alerts: true, dashboard: true },
      scaleOut: { enabled: true },
    });
    const find = (kind, name) =>
      parseObjects(stdout, "chart").find((it) => it.kind === kind && it.metadata.name === name);
    const { groups } = find("PrometheusRule", "webapp-alerts").spec;
    const queries = JSON.parse(find("ConfigMap", "webapp-dashboard").data["webapp.json"]).panels.map(
      ({ targets }) => targets[0].expr,
    );
    const asRules = { name: "dashboard", rules: queries.map((expr, index) => ({ record: `panel_${index}`, expr })) };
    const series = 'kubewright_resources{job="webapp-metrics",namespace="ops",controller="webapp",ready="False"}';
    const alert = {
      exp_labels: { controller: "webapp", operator: "webapp", severity: "warning" },
      exp_annotations: { summary: "2 resources of webapp are not ready. kubewright explain says why." },
    };
    const firing = [{ eval_time: "35m", alertname: "KubewrightResourcesNotReady", exp_alerts: [alert] }];
    const tests = [{ interval: "1m", input_series: [{ series, values: "2+0x40" }], alert_rule_test: firing }];
    const ofPods = (name, ...values) =>
      values.map((value, pod) => ({
        series: `${name}{job="webapp-metrics",namespace="ops",controller="webapp",name="lease",pod="${pod}"}`,
        values: `${value}+0x10`,
      }));
    const unheld = {
      exp_labels: { controller: "webapp", operator: "webapp", severity: "critical" },
      exp_annotations: { summary: "No replica holds some buckets of webapp, so their resources are not reconciled." },
    };
    const bothLead = [...ofPods("leader_election_master_status", 1, 1), ...ofPods("kubewright_buckets_held", 16, 16)];
    for (const [input_series, exp_alerts] of [
      [[...bothLead, ...ofPods("kubewright_buckets_unheld", 0, 0)], []],
      [[...bothLead, ...ofPods("kubewright_buckets_unheld", 0, 4)], [unheld]],
      [[], [unheld]],
    ]) {
      const alert_rule_test = [
        { eval_time: "8m", alertname: "KubewrightBucketsUnheld", exp_alerts },
        { eval_time: "8m", alertname: "KubewrightNoLeader", exp_alerts: [] },
      ];
      tests.push({ interval: "1m", input_series, alert_rule_test });
    }
    const cwd = scratch({
      "rules.json": JSON.stringify({ groups: [...groups, asRules] }),
      "test.json": JSON.stringify({ rule_files: ["rules.json"], tests }),
    });
    expect(await mustExec("promtool", ["check", "rules", "rules.json"], { cwd })).toContain("SUCCESS");
    expect(await mustExec("promtool", ["test", "rules", "test.json"], { cwd })).toContain("SUCCESS");

    const source = Object.values(readTree("runtime")).join("");
    const metrics = [...queries, ...groups[0].rules.map(({ expr }) => expr)].flatMap(
      (expr) => expr.match(/\w+_\w+(?=\{)/g) ?? [],
    );
    const isEmitted = (name) =>
      [name, name.replace(/^(controller_runtime|workqueue)_/, "")].some((it) =>
        source.includes(it.replace(/_bucket$/, "")),
      );
    expect(metrics.filter((name) => !isEmitted(name))).toEqual([]);
  },
);

test.skipIf(lacks("helm", "promtool"))("an alert names the shard whose pods are all gone", async () => {
  const project = await loadProject("examples/webapp");
  const config = { ...project.config, scaleOut: {}, shards: { a: "tier=a", b: "tier!=a" } };
  const chart = await writeChart({ ...project, config });
  const { stdout } = await helm(["template", chart, "--namespace", "ops"], { metrics: { alerts: true } });
  const { groups } = parseObjects(stdout, "chart").find(({ kind }) => kind === "PrometheusRule").spec;
  const series = 'kubewright_buckets_held{job="webapp-metrics",namespace="ops",controller="webapp",shard="a"}';
  const alert = {
    exp_labels: { controller: "webapp", shard: "b", operator: "webapp", severity: "critical" },
    exp_annotations: { summary: "No replica holds some buckets of webapp, so their resources are not reconciled." },
  };
  const alert_rule_test = [{ eval_time: "8m", alertname: "KubewrightBucketsUnheld", exp_alerts: [alert] }];
  const tests = [{ interval: "1m", input_series: [{ series, values: "32+0x10" }], alert_rule_test }];
  const cwd = scratch({
    "rules.json": JSON.stringify({ groups }),
    "test.json": JSON.stringify({ rule_files: ["rules.json"], tests }),
  });
  expect(await mustExec("promtool", ["test", "rules", "test.json"], { cwd })).toContain("SUCCESS");
});
