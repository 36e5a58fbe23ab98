import { once } from "node:events";
import { createServer } from "node:net";
import { CustomResourceDefinition, ValidatingWebhookConfiguration } from "kubewright/kinds";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { sharedCluster } from "../../tooling/control-plane/cluster.js";
import { connectTo } from "../../tooling/control-plane/endpoint.js";
import { installCrds } from "../../tooling/control-plane/install-crds.js";
import { serveLocally } from "../../tooling/control-plane/webhooks/local-webhooks.js";
import { definitionsOf } from "../../runtime/webhooks/definitions.js";
import { validatingEntries } from "../../runtime/webhooks/registration.js";
import { freshNamespace, kubectl, recordingLogger, unique } from "../support/cluster.js";
import { versionedKind } from "../support/versions.js";

const SPEC = {
  image: "app:1",
  replicas: 3,
  tier: "gold",
  quota: 7,
  backup: { schedule: "daily", keep: 5 },
  ports: [
    { name: "web", port: 80, protocol: "UDP" },
    { name: "admin", port: 81, protocol: "TCP" },
  ],
  users: [{ name: "zoe", role: "owner" }, { name: "al" }],
};
const ref = { name: "a" };
const entryOf = ({ metadata }, manager) => metadata.managedFields.find((it) => it.manager === manager);

describe.each(["v1", "v2"])("stored as %s", (storage) => {
  const { crd, V1, V2, V3, conversion } = versionedKind(`${unique("convert")}.kubewright.dev`, storage);
  const logger = recordingLogger();
  const admin = connectTo(sharedCluster().endpoint);
  let served;

  beforeAll(async () => {
    await installCrds(admin, [crd]);
    const options = { name: unique("none"), admin, reader: admin, logger, scope: { namespacesFor: () => [] } };
    served = await serveLocally(definitionsOf([conversion]), options);
  });
  afterAll(async () => {
    await admin.delete(CustomResourceDefinition, crd.metadata);
    await vi.waitUntil(async () => !(await admin.get(CustomResourceDefinition, crd.metadata)), { timeout: 60_000 });
    await served.stop();
    await admin.close();
    // Only the writes that are refused below may be logged.
    expect(logger.lines.filter((line) => !/field=spec.ports reason=conflict|the 256 KiB/.test(line))).toEqual([]);
  });

  async function start(spec = SPEC) {
    const { client } = await freshNamespace();
    const apply = (kind, fieldManager, body) =>
      client.apply(kind, { metadata: ref, spec: body }, { fieldManager, force: true });
    return { client, apply, first: await apply(V2, "new", spec), read: (kind = V2) => client.get(kind, ref) };
  }

  test.each([
    ["an apply", ({ apply }) => apply(V1, "old", { legacy: "x" })],
    [
      "a merge patch",
      ({ client }) => client.patch(V1, ref, { type: "merge", body: { spec: { legacy: "x" } }, fieldManager: "old" }),
    ],
    [
      "a replace",
      async ({ client, read }) => {
        const object = await read(V1);
        return client.replace(V1, { ...object, spec: { ...object.spec, legacy: "x" } }, { fieldManager: "old" });
      },
    ],
  ])("written at v2 and edited at v1 by %s, it loses no field and no owner", async (_, edit) => {
    const started = await start();
    await edit(started);
    const after = await started.read();
    expect(after.spec).toEqual(SPEC);
    expect(entryOf(after, "new").fieldsV1).toEqual(entryOf(started.first, "new").fieldsV1);
    expect(entryOf(after, "old").fieldsV1).toEqual({ "f:spec": { "f:legacy": {} } });
    expect((await started.read(V1)).spec.legacy).toBe("x");
  });

  test("an old client's edit wins, and takes only that field from its owner", async () => {
    const { client, read, first } = await start();
    const ports = [
      { name: "admin", port: 90 },
      { name: "extra", port: 91 },
    ];
    await client.patch(V1, ref, { type: "merge", body: { spec: { size: 5, ports } }, fieldManager: "old" });
    const after = await read();
    expect(after.spec).toEqual({ ...SPEC, replicas: 5, ports: [{ ...ports[0], protocol: "TCP" }, ports[1]] });
    const owned = (object) => Object.keys(entryOf(object, "new").fieldsV1["f:spec"]);
    expect(owned(after)).toEqual(owned(first).filter((key) => key !== "f:replicas"));
  });

  test.each([
    ["a field that v1 lacks", { quota: undefined }, {}],
    ["one with a default", { tier: undefined }, { tier: "silver" }],
    ["part of an object", { backup: { keep: 5 } }, {}],
    ["an item of a list", { users: [{ name: "al" }] }, {}],
    ["a field of an item", { ports: [{ name: "web", port: 80 }, SPEC.ports[1]] }, {}],
    ["a renamed field", { replicas: undefined }, { replicas: 1 }],
  ])("with a manager at v1, an apply at v2 can still drop %s", async (_, change, defaults) => {
    const { apply, read } = await start();
    await apply(V1, "old", { legacy: "x" });
    await apply(V2, "new", { ...SPEC, ...change });
    expect((await read()).spec).toEqual({ ...SPEC, ...change, ...defaults });
    expect((await read(V1)).spec.legacy).toBe("x");
  });

  test("with a manager at v2, an apply at v1 can drop its fields", async () => {
    const { apply, read } = await start({ tier: "gold" });
    await apply(V1, "old", { size: 4, legacy: "x", image: "app:1" });
    await apply(V1, "old", { image: "app:1" });
    expect((await read(V1)).spec).toEqual({ size: 1, image: "app:1" });
    expect((await read()).spec).toEqual({ replicas: 1, image: "app:1", tier: "gold" });
  });

  test("an object of v1 gets v2's defaults", async () => {
    const { client } = await freshNamespace();
    await client.create(V1, { metadata: ref, spec: { size: 2 } });
    const [old, hub] = await Promise.all([client.get(V1, ref), client.get(V2, ref)]);
    expect(hub.spec).toEqual({ replicas: 2, tier: "silver" });
    expect(hub.metadata.annotations).toBeUndefined();
    expect(old.spec).toEqual({ size: 2 });
  });

  test("a replace that drops the annotations is refused, unless it gives their values up", async () => {
    const { client, read } = await start();
    const { metadata, ...object } = await read(V1);
    const replace = (annotations) => client.replace(V1, { ...object, metadata: { ...metadata, annotations } });
    await expect(replace({})).rejects.toThrow(/removes the annotations that hold spec\..* Write it through v2/);
    expect((await read()).spec).toEqual(SPEC);
    await replace({ "conversion.kubewright.dev/v2": "discard" });
    expect((await read()).spec.quota).toBeUndefined();
  });

  test("while its pods are down, only a write that removes the annotations is refused", async () => {
    const { client, read } = await start({ tier: "silver" });
    const down = createServer((socket) => socket.destroy()).listen(0, "127.0.0.1");
    await once(down, "listening");
    const placement = { clientConfigFor: (path) => ({ url: `https://127.0.0.1:${down.address().port}${path}` }) };
    const metadata = { name: unique("down") };
    const webhooks = validatingEntries(definitionsOf([conversion]), placement);
    await admin.create(ValidatingWebhookConfiguration, { metadata, webhooks });
    onTestFinished(() => down.close());
    try {
      const object = await read(V1);
      const bare = { ...object, metadata: { ...object.metadata, annotations: {} } };
      const replace = () => client.replace(V1, bare, { dryRun: true }).then(() => "stored", String);
      await expect.poll(replace).toContain("failed calling webhook");
      expect((await client.patch(V1, ref, { type: "merge", body: { spec: { size: 2 } } })).spec.size).toBe(2);
    } finally {
      await admin.delete(ValidatingWebhookConfiguration, metadata);
    }
  });

  test("a status that v1 lacks goes into no copy, and no annotation can set it", async () => {
    const { client, read } = await start();
    await client.patch(V2, ref, { type: "merge", subresource: "status", body: { status: { bucket: "of-a" } } });
    const { spec, metadata } = await read(V1);
    await client.create(V1, { metadata: { name: "copy", annotations: metadata.annotations }, spec });
    const copy = await client.get(V2, { name: "copy" });
    expect([copy.spec, copy.status?.bucket]).toEqual([SPEC, undefined]);

    const annotations = JSON.parse(JSON.stringify(metadata.annotations).replace("of-a", "of-b"));
    const forging = client.patch(V1, ref, { type: "merge", body: { metadata: { annotations } } });
    await expect(forging).rejects.toThrow("would change the status in v2");
    expect((await read()).status.bucket).toBe("of-a");
  });

  test("an object that is too large for v1 fails no list, and loses nothing", async () => {
    const { client, read, apply } = await start();
    const backup = { schedule: "x".repeat(300_000) };
    const growing = apply(V2, "new", { ...SPEC, backup });
    if (storage === "v1") await expect(growing).rejects.toThrow("make v2 the storage version");
    else {
      await growing;
      const editing = client.patch(V1, ref, { type: "merge", body: { spec: { size: 4 } } });
      await expect(editing).rejects.toThrow("Write it through v2");
      const replacing = client.update(V1, ref, ({ metadata }) => void delete metadata.annotations);
      await expect(replacing).rejects.toThrow("Write it through v2");
    }
    expect((await client.list(V1, { namespace: client.namespace })).items[0].spec.size).toBe(3);
    expect((await read()).spec).toEqual(storage === "v1" ? SPEC : { ...SPEC, backup });
  });

  test("an apply at v1 cannot lose a hidden item, and one at v2 cannot lose an item that it uncovers", async () => {
    const hidden = { name: "dns", port: 53, protocol: "SCTP" };
    const spec = { ...SPEC, ports: [hidden, ...SPEC.ports] };
    const { apply, read } = await start(spec);
    await apply(V1, "old", { legacy: "x", ports: [{ name: "extra", port: 1 }] });
    await expect(apply(V1, "old", { legacy: "x", ports: [{ name: "dns", port: 1 }] })).rejects.toThrow("through v2");
    await apply(V1, "old", { legacy: "x" });
    expect((await read()).spec).toEqual(spec);

    const uncovering = apply(V2, "new", { ...SPEC, ports: [{ name: "dns", port: 53 }, ...SPEC.ports] });
    await expect(uncovering).rejects.toThrow('This apply would lose spec.ports[{"name":"dns"}]');
    expect((await read()).spec).toEqual(spec);
  });

  test("an item that is deleted and added again at v1 never gets its hidden fields back", async () => {
    const { client, read } = await start();
    const setPorts = (ports) => client.patch(V1, ref, { type: "merge", body: { spec: { ports } } });
    await setPorts([{ name: "admin", port: 81 }]);
    await setPorts([{ name: "other", port: 82 }]);
    const web = { name: "web", port: 8080 };
    if (storage === "v1") {
      await expect(setPorts([web])).rejects.toThrow(/spec.ports\[0\] would get back .* Write it through v2/);
      await client.patch(V2, ref, { type: "merge", body: { spec: { quota: 8 } } });
    }
    await setPorts([web]);
    expect((await read()).spec.ports).toEqual([web]);
  });

  test("an apply that cannot drop a field from a long list is refused, and a patch drops it", async () => {
    const ports = Array.from({ length: 40 }, (_, port) => ({ name: `p${port}`, port, protocol: "x".repeat(1700) }));
    const { client, apply, read } = await start({ ports });
    await apply(V1, "old", { legacy: "x" });
    const dropped = ports.with(0, { name: "p0", port: 0 });
    await expect(apply(V2, "new", { ports: dropped })).rejects.toThrow(
      'This apply cannot remove spec.ports[{"name":"p0"}].protocol',
    );
    await apply(V2, "new", { ports: ports.slice(0, -1) });
    const body = [{ op: "remove", path: "/spec/ports/0/protocol" }];
    await client.patch(V2, ref, { type: "json", body });
    await apply(V2, "new", { ports: dropped });
    expect((await read()).spec.ports[0]).toEqual(dropped[0]);
  });

  test("edits at three versions, and a status, all survive", async () => {
    const { client, read } = await start();
    await client.patch(V3, ref, { type: "merge", body: { spec: { zone: "north", scale: { count: 9 } } } });
    await client.patch(V1, ref, { type: "merge", body: { spec: { legacy: "x" } } });
    await client.patch(V2, ref, { type: "merge", subresource: "status", body: { status: { note: "up" } } });
    expect((await read()).spec).toEqual({ ...SPEC, replicas: 9 });
    expect(await read(V3)).toMatchObject({ spec: { zone: "north" }, status: { note: "up" } });
    expect((await read(V1)).spec).toMatchObject({ legacy: "x", size: 9 });
  });

  test("integers past 2^53 keep their digits, even those that round alike", async () => {
    const { client, namespace } = await freshNamespace();
    const pathAt = ({ apiVersion }) => `/apis/${apiVersion}/namespaces/${namespace}/apps`;
    const spec =
      '"spec":{"big":9007199254740993,"bigs":[9007199254740992,-9223372036854775807],"quota":9223372036854775807,';
    const body = `{"apiVersion":"${V2.apiVersion}","kind":"App","metadata":{"name":"a"},${spec}"tier":"gold"}}`;
    await client.request({ method: "POST", path: pathAt(V2), body });
    await client.patch(V1, ref, { type: "merge", body: { spec: { legacy: "x" } } });
    const { stdout: text } = await kubectl(["get", "--raw", `${pathAt(V2)}/a`]);
    expect(text).toContain(spec);
  });
});
