import { once } from "node:events";
import { isForbidden, isNotFound, TerminalError } from "kubewright";
import { ConfigMap, Deployment, Pod, PodDisruptionBudget } from "kubewright/kinds";
import { expect } from "vitest";
import { deferred } from "../../runtime/core/async.js";
import { sharedCluster } from "../../tooling/control-plane/cluster.js";
import { flush, ManualClock } from "../support/clock.js";
import { connect, relayTo } from "../support/cluster.js";
import { deploymentSpec, podTemplate, runWidgets, sandboxTest } from "../support/sandbox.js";
import { isServerBefore } from "../support/server-version.js";

const p = { name: "p" };
const V4 = "v4.channel.k8s.io";
const bareRefusal = { code: 403, headers: {}, text: "" };
const never = () => new Promise(() => undefined);

async function withPod(sandbox, handler = () => undefined) {
  const pod = await sandbox.client.create(Pod, { ...podTemplate(), metadata: { ...p, labels: { app: "a" } } });
  await sandbox.onExec(handler);
  await sandbox.settle();
  return pod;
}

sandboxTest(
  "exec passes each word as it is, and gives the output and the code of a failing command",
  async (sandbox) => {
    await withPod(sandbox, (call) => ({ stdout: JSON.stringify(call), stderr: "né", exitCode: 3 }));
    const command = ["sh", "", "a b&command=rm#", "$(x) %2F + é\n"];
    const { stdout, ...rest } = await sandbox.client.exec(p, command);
    expect(JSON.parse(stdout)).toEqual({ pod: "p", namespace: sandbox.namespace, container: "app", command });
    expect(rest).toEqual({ stderr: "né", exitCode: 3 });
    await expect(sandbox.client.exec(p, "ls -l")).rejects.toThrow("a list of strings");
    await expect(sandbox.client.exec(p, ["ls"], { container: "app&tty=true" })).rejects.toThrow(
      "app&tty=true is not valid",
    );
  },
);

sandboxTest("stdin is sent whole and closed, even when it is empty", async (sandbox) => {
  await withPod(sandbox, ({ stdin }) => ({ stdout: stdin, exitCode: stdin ? 0 : 4 }));
  const stdin = "é0123456789".repeat(20_000);
  expect(await sandbox.client.exec(p, ["cat"], { stdin })).toEqual({ stdout: stdin, stderr: "", exitCode: 0 });
  expect(await sandbox.client.exec(p, ["cat"], { stdin: "" })).toMatchObject({ exitCode: 4 });
});

sandboxTest("a missing pod and a missing program are errors", async (sandbox) => {
  await withPod(sandbox, () => Promise.reject(new Error("executable file not found")));
  expect(await sandbox.client.exec({ name: "absent" }, ["ls"]).catch(isNotFound)).toBe(true);
  expect(await sandbox.client.logs({ name: "absent" }).catch(isNotFound)).toBe(true);
  expect(await sandbox.client.evict({ name: "absent" })).toBe(true);
  await expect(sandbox.client.exec(p, ["nope"])).rejects.toThrow(/exec in Pod .*\/p failed: executable file not found/);
});

sandboxTest("a node that dies gives no exit code, and the command is not sent again", async (sandbox) => {
  let calls = 0;
  await withPod(sandbox, async () => {
    calls++;
    (await sandbox.pods.kubelet).cut();
    await never();
  });
  await expect(sandbox.client.exec(p, ["promote"])).rejects.toThrow("may or may not have run");
  await expect(sandbox.client.exec(p, ["promote"], { stdin: "x" })).rejects.toThrow("may or may not have run");
  expect(calls).toBe(2);
});

const OVER_WEBSOCKET = { stdin: "x", stdinOverWebSocket: true };

sandboxTest(
  "where only WebSockets are passed on, stdin is refused unless the caller allows that, and arrives once",
  async (sandbox) => {
    const calls = [];
    await withPod(sandbox, ({ stdin }) => void calls.push(stdin));
    const client = overWebSockets(sandbox, (offered, offering) => offering(offered));
    const refusal = await client.exec(p, ["cat"], { stdin: "x" }).catch((it) => it);
    expect(refusal).toBeInstanceOf(TerminalError);
    expect([refusal.message, calls]).toEqual([expect.stringMatching(/did not run.*stdinOverWebSocket/), []]);
    const running = client.exec(p, ["cat"], OVER_WEBSOCKET);
    if (isServerBefore("1.30")) return expect(running).rejects.toThrow("with stdin needs SPDY");
    expect([(await running).exitCode, calls]).toEqual([0, ["x"]]);
  },
);

sandboxTest(
  "a node that has yet to learn of the pod is not taken for a proxy that refuses SPDY",
  async ({ client }) => {
    const send = () => Promise.resolve({ code: 404, headers: {}, text: "pod does not exist" });
    const running = client.derive({}, { send }).exec(p, ["cat"], { container: "app", stdin: "x" });
    await expect(running).rejects.toMatchObject({ code: 404, message: expect.stringContaining("pod does not exist") });
  },
);

/** A client behind a proxy that passes on only WebSockets, each through `pass`. */
function overWebSockets({ client }, pass) {
  const { send } = client.parts.connections;
  const proxied = async (request, cancellation) => {
    if (request.headers.upgrade !== "websocket") return bareRefusal;
    const offering = (protocol) =>
      send({ ...request, headers: { ...request.headers, "sec-websocket-protocol": protocol } }, cancellation);
    return pass(request.headers["sec-websocket-protocol"], offering);
  };
  return client.derive({}, { send: proxied });
}

sandboxTest(
  "where only the v4 WebSocket protocol is known, stdin is refused before the command starts",
  async (sandbox) => {
    await withPod(sandbox, () => ({ stdout: "ran" }));
    let started = 0;
    // Before Kubernetes 1.30 the node makes the handshake, and answers so.
    const client = overWebSockets(sandbox, (offered, offering) =>
      offered.includes(V4) ? ++started && offering(V4) : bareRefusal,
    );
    const error = await client.exec(p, ["cat"], OVER_WEBSOCKET).catch((it) => it);
    expect(error).toBeInstanceOf(TerminalError);
    expect(error.message).toMatch(/with stdin needs SPDY, or .*v5.channel.k8s.io.* did not run/);
    expect(started).toBe(0);
    expect((await client.exec(p, ["ls"])).stdout).toBe("ran");
  },
);

sandboxTest("a WebSocket that opens with another protocol than v5 gets no stdin, and is an error", async (sandbox) => {
  await withPod(sandbox);
  const client = overWebSockets(sandbox, (_, offering) => offering(V4));
  await expect(client.exec(p, ["cat"], OVER_WEBSOCKET)).rejects.toThrow("may have run with no input");
});

sandboxTest("a missing right to exec is not taken for a missing protocol", async (sandbox) => {
  await withPod(sandbox);
  const seen = deferred();
  const reconcile = (_, ctx) => ctx.client.exec(p, ["cat"], { container: "app", stdin: "x" }).catch(seen.resolve);
  await (await runWidgets(sandbox, { reconcile })).create();
  expect((await seen.promise).message).toMatch(/^pods "p" is forbidden/);
});

for (const [stdin, seconds] of [
  [undefined, 25],
  ["x", 60],
]) {
  sandboxTest(
    `exec outlasts a quiet command, and gives up on a peer that is silent for ${seconds} s`,
    async (sandbox) => {
      const { endpoint } = sharedCluster();
      const [relay, clock, started] = [await relayTo(endpoint.server), new ManualClock(), deferred()];
      const direct = connect({ ...endpoint, server: relay.server, namespace: sandbox.namespace }, { clock });
      let socket;
      const send = async (request, cancellation) => {
        const reply = await direct.parts.connections.send(request, cancellation);
        ({ socket } = reply);
        return reply;
      };
      await withPod(sandbox, () => {
        started.resolve();
        return never();
      });
      let failure;
      direct
        .derive({}, { send })
        .exec(p, ["sleep"], { stdin })
        .catch((error) => {
          failure = error;
        });
      await started.promise;
      await expect.poll(() => socket?.listenerCount("data")).toBeGreaterThan(0);
      for (let pings = 0; pings < 15; pings++) {
        clock.advance(5000);
        await once(socket, "data");
      }
      relay.silence();
      clock.advance(seconds * 1000 - 1);
      await flush();
      expect(failure).toBeUndefined();
      clock.advance(1);
      await expect.poll(() => failure?.message).toContain(`had no answer for ${seconds} s`);
    },
  );
}

sandboxTest("output that is not UTF-8 comes as bytes, or is an error", async (sandbox) => {
  const bytes = Buffer.from([0x1f, 0x8b, 0x00, 0xff, 0x80]);
  await withPod(sandbox, () => ({ stdout: bytes, stderr: "é", exitCode: 2 }));
  expect(await sandbox.client.exec(p, ["dump"], { encoding: "buffer" })).toEqual({
    stdout: bytes,
    stderr: Buffer.from("é"),
    exitCode: 2,
  });
  await expect(sandbox.client.exec(p, ["dump"])).rejects.toThrow("ended with code 2, but its stdout is not UTF-8");
});

sandboxTest("exec and logs follow a pod's default container, and never guess", async (sandbox) => {
  const spec = { containers: ["proxy", "app"].map((name) => ({ name, image: name })) };
  const annotations = { "kubectl.kubernetes.io/default-container": "app" };
  await sandbox.onExec(({ container }) => ({ stdout: container }));
  await sandbox.client.create(Pod, { metadata: { ...p, annotations }, spec });
  await sandbox.client.create(Pod, { metadata: { name: "plain" }, spec });
  await sandbox.setLogs("p", "hello");
  await sandbox.settle();
  const outputOf = (work) =>
    work.then(
      (it) => it.stdout ?? it,
      ({ message }) => message,
    );
  const seen = {};
  const run = (name, options, use) =>
    runWidgets(sandbox, {
      name,
      ...options,
      reconcile: async (_, ctx) => {
        seen[name] = await Promise.all(use(ctx).map(outputOf));
      },
    });
  await run("logs", { pods: ["logs"] }, (ctx) => [ctx.logs("p"), ctx.logs("plain")]);
  await run("exec", { pods: ["exec"] }, (ctx) =>
    [{}, { stdin: "" }, { container: "proxy" }].map((it) => ctx.exec("p", ["ls"], it)),
  );
  const rbac = [{ apiGroups: [""], resources: ["pods/log"], verbs: ["get"] }];
  await (await run("earlier", { rbac }, (ctx) => [ctx.client.logs(p)])).create();
  await sandbox.settle();
  const asked = expect.stringContaining("a container name must be specified");
  expect(seen).toEqual({ logs: ["hello", asked], exec: ["app", "app", "proxy"], earlier: [asked] });
});

sandboxTest("a connection to the API server that is cut gives no exit code, with stdin too", async (sandbox) => {
  const { endpoint } = sharedCluster();
  const relay = await relayTo(endpoint.server);
  const client = connect({ ...endpoint, server: relay.server, namespace: sandbox.namespace });
  await withPod(sandbox, async () => {
    relay.cut();
    await never();
  });
  await expect(client.exec(p, ["promote"], { stdin: "x" })).rejects.toThrow("may or may not have run");
  expect(relay.connections).toBe(1);
});

sandboxTest("output is cut only at a limit that was given, and that is said", async (sandbox) => {
  await withPod(sandbox, () => ({ stdout: "é".repeat(2 ** 20), stderr: "short", exitCode: 2 }));
  await sandbox.setLogs("p", "ééé\n".repeat(2 ** 19));
  await expect(sandbox.client.exec(p, ["dump"])).rejects.toThrow("ended with code 2, but its stdout is over 1 MiB");
  await expect(sandbox.client.logs(p)).rejects.toThrow("is over 1 MiB");
  const { stdout, ...rest } = await sandbox.client.exec(p, ["dump"], { limitBytes: 2 ** 20 });
  expect(stdout).toHaveLength(2 ** 19);
  expect(rest).toEqual({ stderr: "short", exitCode: 2, truncated: true });
  expect((await sandbox.client.exec(p, ["dump"], { limitBytes: 5 })).stdout).toBe("éé");
  expect(Buffer.byteLength(await sandbox.client.logs(p, { limitBytes: 2 ** 20 }))).toBe(2 ** 20);
  expect(await sandbox.client.logs(p, { limitBytes: 5 })).toBe("éé");
  expect(await sandbox.client.logs(p, { tailLines: 2 })).toBe("ééé\nééé\n");
  expect(await sandbox.client.logs(p, { tailLines: 0 })).toBe("");
});

sandboxTest("exec ends at its timeout, and with the run's signal", async (sandbox) => {
  const [calls, errors] = [[], []];
  await withPod(sandbox, ({ command }) => calls.push(command[0]) && never());
  await expect(sandbox.client.exec(p, ["first"], { timeoutMs: 1 })).rejects.toThrow("did not end within 1 ms");
  const widgets = await runWidgets(sandbox, {
    pods: ["exec"],
    reconcile: (_, ctx) => ctx.exec("p", ["second"]).catch((error) => void errors.push(error.message)),
  });
  await widgets.create();
  await expect.poll(() => calls).toContain("second");
  await widgets.stop();
  expect(errors).toEqual(["The operator is shutting down."]);
});

sandboxTest("nothing is sent once the fence is closed", async (sandbox) => {
  const calls = [];
  await withPod(sandbox, (call) => void calls.push(call));
  const fenced = sandbox.client.derive({
    beforeWrite() {
      throw new Error("leader election lost");
    },
  });
  await expect(fenced.exec(p, ["promote"])).rejects.toThrow("leader election lost");
  await expect(fenced.logs(p)).rejects.toThrow("leader election lost");
  await expect(fenced.evict(p)).rejects.toThrow("leader election lost");
  await expect(fenced.deleteAll(Pod)).rejects.toThrow("leader election lost");
  expect(calls).toEqual([]);
});

sandboxTest("each word of pods gives its own right, and no other", async (sandbox) => {
  await withPod(sandbox);
  await sandbox.setLogs("p", "hello");
  const seen = deferred();
  const widgets = await runWidgets(sandbox, {
    pods: ["logs"],
    async reconcile(_, ctx) {
      const undeclared = await ctx.exec("p", ["ls"]).catch(({ message }) => message);
      seen.resolve({
        logs: await ctx.logs("p"),
        undeclared,
        isForbidden: await ctx.client.exec(p, ["ls"]).catch(isForbidden),
      });
    },
  });
  await widgets.create();
  expect(await seen.promise).toEqual({
    logs: "hello",
    undeclared: `Add "exec" to the controller's pods.`,
    isForbidden: true,
  });
});

sandboxTest("eviction gives false while a budget refuses, and spares a pod's successor", async (sandbox) => {
  const { client } = sandbox;
  const { metadata } = await withPod(sandbox);
  await client.create(PodDisruptionBudget, {
    metadata: p,
    spec: { minAvailable: 1, selector: { matchLabels: { app: "a" } } },
  });
  const results = [];
  const widgets = await runWidgets(sandbox, {
    pods: ["evict"],
    reconcile: async (_, ctx) => void results.push(await ctx.evict(metadata)),
  });
  const evictionAfter = async (change) => {
    const count = results.length;
    await change();
    await expect.poll(() => results.length).toBeGreaterThan(count);
    await sandbox.settle();
    return results.at(-1);
  };
  expect(await evictionAfter(widgets.create)).toBe(false);
  const status = {
    observedGeneration: 1,
    currentHealthy: 1,
    desiredHealthy: 1,
    disruptionsAllowed: 0,
    expectedPods: 1,
  };
  await client.patch(PodDisruptionBudget, p, { type: "merge", subresource: "status", body: { status } });
  expect(await evictionAfter(() => widgets.edit({ size: 2 }))).toBe(false);
  await client.delete(PodDisruptionBudget, p);
  expect(await evictionAfter(() => widgets.edit({ size: 3 }))).toBe(true);
  expect(await client.get(Pod, p)).toBeUndefined();
  await withPod(sandbox);
  expect(await evictionAfter(() => widgets.edit({ size: 4 }))).toBe(true);
  expect(await client.get(Pod, p)).toBeDefined();
});

sandboxTest("scale, deleteAll and a raw request", async ({ client, namespace }) => {
  await client.create(Deployment, { metadata: p, spec: deploymentSpec() });
  await client.scale(Deployment, p, 0);
  expect((await client.get(Deployment, p)).spec.replicas).toBe(0);

  for (const name of ["goes", "stays"]) await client.create(ConfigMap, { metadata: { name, labels: { name } } });
  await client.deleteAll(ConfigMap, { dryRun: true });
  await client.deleteAll(ConfigMap, { labelSelector: { name: "goes" } });
  const path = `/api/v1/namespaces/${namespace}/configmaps`;
  expect((await client.request({ path, query: { limit: 5 } })).items).toMatchObject([{ metadata: { name: "stays" } }]);
  expect(await client.request({ method: "PATCH", path: `${path}/stays`, body: { data: { a: "b" } } })).toMatchObject({
    data: { a: "b" },
  });
  expect(await client.request({ path: "/livez" })).toBe("ok");
  expect(await client.request({ path: `${path}/goes` }).catch(isNotFound)).toBe(true);
  for (const bad of ["api", "//api", "/a b", "/api/../x"]) {
    await expect(client.request({ path: bad })).rejects.toThrow("is not a path");
  }
});
