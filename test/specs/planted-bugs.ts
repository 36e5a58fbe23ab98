// A right controller, and bugs to plant in it. Each is of a class that Acto, Sieve or Kamera reports in real operators.
import { defineController, TerminalError } from "kubewright";
import { ConfigMap, Secret, Service } from "kubewright/kinds";

const object = (properties, required) => ({ type: "object", properties, required });
const text = { type: "string" };
const spec = object(
  {
    greeting: text,
    settingsName: text,
    copies: { type: "integer", minimum: 0, maximum: 3 },
    exposed: { type: "boolean" },
    mode: { type: "string", enum: ["plain", "loud", "unsupported"] },
    labels: { type: "object", additionalProperties: text },
    ports: { type: "array", minItems: 1, items: object({ name: text, port: { type: "integer" } }, ["name", "port"]) },
    tls: object({ hostname: text }, ["hostname"]),
    forgotten: { type: "boolean" },
  },
  ["settingsName", "copies", "mode", "ports"],
);
const condition = object({ type: text, status: text, reason: text, message: text });
const status = object({ url: text, conditions: { type: "array", items: condition } });
const group = "planted.kubewright.dev";

export const SITE_CRD = {
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: `sites.${group}` },
  spec: {
    group,
    scope: "Namespaced",
    names: { kind: "Site", plural: "sites" },
    versions: [
      {
        name: "v1",
        served: true,
        storage: true,
        subresources: { status: {} },
        schema: { openAPIV3Schema: object({ spec, status }) },
      },
    ],
  },
};
export const Site = {
  apiVersion: `${group}/v1`,
  kind: "Site",
  plural: "sites",
  scope: "Namespaced",
  statusShape: { subresource: true, conditionFields: ["reason", "message"] },
};
export const SAMPLE = [
  {
    apiVersion: Site.apiVersion,
    kind: "Site",
    metadata: { name: "shop" },
    spec: {
      greeting: "hello",
      settingsName: "settings",
      copies: 1,
      exposed: true,
      mode: "plain",
      labels: { team: "blue" },
      ports: [{ name: "http", port: 80 }],
      tls: { hostname: "shop.example.com" },
    },
  },
  new Secret({ metadata: { name: "settings" }, stringData: { colour: "red" } }),
];

/** Each with the field whose change shows it, and words of what the check must say. The last cannot be seen. */
export const BUGS = [
  ["never prunes", "exposed", "is left over"],
  ["scales up but not down", "copies", "is left over"],
  ["creates a child and never updates it", "greeting", "in a fresh resource"],
  ["merges labels and never removes one", "labels", "in a fresh resource"],
  ["keeps the old value when a field is removed", "greeting", "in a fresh resource"],
  ["leaves a status field behind", "tls", "status.url is"],
  ["throws without an optional field", "tls", "the code keeps throwing"],
  ["throws at zero", "copies", "the code keeps throwing"],
  ["gives two ports one name", "ports", "the server refuses"],
  ["puts a changing field in an immutable one", "greeting", "the server refuses"],
  ["does not recover from a bad spec", "mode", "After A, B and A again"],
  ["cannot finalize some specs", "tls", "cannot be deleted"],
  ["throws without its dependency", undefined, "Before Secret settings exists"],
  ["does not watch its dependency", undefined, "has come late"],
  ["remembers a name and not a uid", undefined, "deleted and made again"],
  ["remembers the last spec only in memory", "copies", "After A, B and A again"],
  ["rewrites a child in every run for some specs", "mode", "never comes to rest"],
  ["takes zero for unset", "copies", undefined],
];

export function siteController(bug) {
  const has = (name) => bug === name;
  return defineController(Site, {
    owns: [ConfigMap, Service],
    reads: [Secret],
    readyCondition: "Ready",
    finalizer: "example.com/site",
    setup: () => ({ made: new Set(), copies: new Map() }),
    async reconcile({ metadata, spec, status }, ctx) {
      if (spec.mode === "unsupported") {
        if (has("does not recover from a bad spec")) ctx.status.set({ url: "failed" });
        throw new TerminalError("This mode is not supported.");
      }
      if (status?.url === "failed") return;
      if (has("throws without its dependency")) atob((await ctx.get(Secret, spec.settingsName)).data.colour);
      if (has("does not watch its dependency") && !(await ctx.client.get(Secret, { name: spec.settingsName }))) {
        return ctx.notReady("NoSettings", "the settings are missing");
      }
      const settings = await ctx.require(Secret, spec.settingsName);

      const old = await ctx.get(ConfigMap, metadata.name);
      const kept = has("keeps the old value when a field is removed") ? old?.data.greeting : undefined;
      const greeting = spec.greeting ?? kept ?? "none";
      const data = { greeting: spec.mode === "loud" ? greeting.toUpperCase() : greeting, colour: settings.data.colour };
      if (has("rewrites a child in every run for some specs") && spec.mode === "loud") data.at = `${performance.now()}`;
      const labels = { ...(has("merges labels and never removes one") && old?.metadata.labels), ...spec.labels };
      const key = `${metadata.namespace}/${metadata.name}`;
      const isSkipped =
        (has("creates a child and never updates it") && old) ||
        (has("remembers a name and not a uid") && !old && ctx.deps.made.has(key));
      const immutable = has("puts a changing field in an immutable one") || undefined;
      if (isSkipped) ctx.keep(ConfigMap, metadata.name);
      else await ctx.apply(ConfigMap, { metadata: { labels }, data, immutable });
      ctx.deps.made.add(key);

      if (has("throws at zero")) Array(spec.copies - 1);
      const existing = (await ctx.children(ConfigMap)).length - 1;
      const wanted = has("takes zero for unset") ? spec.copies || 1 : spec.copies;
      const copies = has("scales up but not down") ? Math.max(existing, wanted) : wanted;
      for (let index = 0; index < copies; index++) await ctx.apply(ConfigMap, { metadata: { name: `copy-${index}` } });

      const ports = spec.ports.map(({ name, port }) => ({
        name: has("gives two ports one name") ? "web" : name,
        port,
      }));
      if (spec.exposed) await ctx.apply(Service, { spec: { clusterIP: "None", ports } });
      const hostname = has("throws without an optional field") ? spec.tls.hostname : spec.tls?.hostname;
      if (hostname || !has("leaves a status field behind")) ctx.status.set({ url: hostname && `https://${hostname}` });

      if (has("remembers the last spec only in memory")) {
        for (let index = copies; index < (ctx.deps.copies.get(key) ?? 0); index++) {
          await ctx.delete(ConfigMap, `copy-${index}`);
        }
        if (!spec.exposed) await ctx.delete(Service, metadata.name);
        ctx.deps.copies.set(key, copies);
      } else if (!has("never prunes")) await ctx.prune();
    },
    finalize({ spec }) {
      if (has("cannot finalize some specs")) spec.tls.hostname.toString();
    },
  });
}
