import https from "node:https";
import { Readable } from "node:stream";
import { ConfigMap, Secret } from "kubewright/kinds";
import { expect } from "vitest";
import { kubeconfigFor } from "../../tooling/control-plane/endpoint.js";
import { freshNamespace } from "../support/cluster.js";
import { Widget } from "../support/kinds.js";
import { runWidgets, sandboxTest } from "../support/sandbox.js";
import { serveTls } from "../support/tls.js";

const options = { timeoutMs: 15_000 };
const MIB = 2 ** 20;

/** A Widget with a ConfigMap behind a gateway. That answers by itself whenever `gateway.answer` returns something. */
async function behindGateway(sandbox) {
  const { client, endpoint } = await freshNamespace();
  const gateway = { answer: () => undefined };
  const served = await serveTls((request, response) => {
    if (gateway.answer(request, response)) return;
    const headers = Object.fromEntries(Object.entries(request.headers).filter(([name]) => !name.startsWith(":")));
    const sent = https.request(endpoint.server + request.url, { method: request.method, headers, ca: endpoint.tls.ca });
    sent.on("response", (reply) => reply.pipe(response.writeHead(reply.statusCode))).on("error", () => undefined);
    response.on("close", () => sent.destroy());
    request.pipe(sent);
  });
  const value = kubeconfigFor({ ...served.endpoint, token: endpoint.token });
  await sandbox.client.create(Secret, { metadata: { name: "edge" }, stringData: { value } });
  const widgets = await runWidgets(sandbox, {
    remote: { owns: [ConfigMap] },
    readyCondition: "Ready",
    async reconcile({ spec }, ctx) {
      const far = await ctx.cluster({ secret: "edge" });
      if (spec.text) await far.apply(ConfigMap, { metadata: { name: spec.text, namespace: endpoint.namespace } });
      await ctx.prune();
    },
  });
  const start = async () => {
    await widgets.create("a", { text: "x" });
    await sandbox.waitFor(async () => (await widgets.ready())?.status === "True");
  };
  return { gateway, widgets, start, client, child: () => client.get(ConfigMap, { name: "x" }) };
}

for (const [what, code, body] of [
  ["a 404", 404, "default backend - 404"],
  ["an empty 200", 200, ""],
  ["a 200 with a Status", 200, '{"kind":"Status","apiVersion":"v1","metadata":{}}'],
]) {
  sandboxTest(
    `${what} from a gateway does not mean that a child has gone`,
    async (sandbox) => {
      const { gateway, widgets, start, child } = await behindGateway(sandbox);
      await start();
      gateway.answer = (_, response) => response.writeHead(code).end(body);
      await sandbox.client.delete(Widget, { name: "a" });
      await sandbox.waitFor(async () => !(await widgets.get()) || (await widgets.ready()).status === "False");
      gateway.answer = () => undefined;
      await sandbox.waitFor(async () => !(await widgets.get()));
      expect(await child()).toBeUndefined();
    },
    options,
  );
}

const isWatch = ({ url }) => url.includes("watch=");
for (const [what, matches, code = 200] of [
  ["an object", ({ url }) => url.endsWith("/kube-system")],
  ["a list", (request) => request.url.includes("/configmaps?") && !isWatch(request)],
  ["an event", isWatch],
  ["an error", ({ url }) => url.endsWith("/kube-system"), 500],
]) {
  sandboxTest(
    `${what} that does not end is cut off`,
    async (sandbox) => {
      const { gateway, widgets } = await behindGateway(sandbox);
      const chunk = Buffer.alloc(MIB, "x");
      let sentMib;
      gateway.answer = (request, response) => {
        if (!matches(request)) return undefined;
        gateway.answer = () => undefined;
        let count = 0;
        function* body() {
          yield '{"items":[{"a":"';
          for (; count < 160; count++) yield chunk;
        }
        return Readable.from(body()).pipe(
          response.writeHead(code).on("close", () => {
            sentMib = count;
          }),
        );
      };
      await widgets.create("a", { text: "x" });
      await sandbox.waitFor(() => sentMib);
      expect(sentMib).toBeLessThan(128);
    },
    options,
  );
}

sandboxTest(
  "a reply that is no list does not read as an empty one",
  async (sandbox) => {
    const { gateway, widgets } = await behindGateway(sandbox);
    gateway.answer = (request, response) =>
      request.url.includes("/configmaps?") &&
      (isWatch(request) ? true : response.end('{"metadata":{"resourceVersion":"1"}}'));
    await widgets.create("a", { text: "x" });
    expect(await sandbox.waitFor(() => widgets.ready())).toMatchObject({ reason: "KindUnreadable" });
  },
  options,
);

for (const wrong of [{ resourceVersion: 1e15 }, { ownerReferences: "x" }, { annotations: 1 }, { uid: {} }]) {
  sandboxTest(
    `an event with the metadata ${JSON.stringify(wrong)} is refused, and the child is still repaired`,
    async (sandbox) => {
      const { gateway, widgets, start, child, client } = await behindGateway(sandbox);
      let watch;
      gateway.answer = (request, response) => {
        if (watch || !isWatch(request)) return undefined;
        watch = response.writeHead(200);
        return watch.write("") || true;
      };
      await start();
      const made = await child();
      await client.delete(ConfigMap, made.metadata);
      const object = { ...made, metadata: { ...made.metadata, resourceVersion: "999999999", ...wrong } };
      watch.write(`${JSON.stringify({ type: "MODIFIED", object })}\n`);
      await sandbox.waitFor(async () => (await child()) && (await widgets.ready()).status === "True");
    },
    options,
  );
}
