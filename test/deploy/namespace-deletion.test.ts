import { resolve } from "node:path";
import { startOperator } from "kubewright";
import { Namespace, Role, RoleBinding } from "kubewright/kinds";
import { expect, onTestFinished, test } from "vitest";
import { manifestsOf } from "../../cli/deploy/manifests/manifests.js";
import { loadProject } from "../../generator/project/project.js";
import { formatObjects } from "../../tooling/manifest/parse.js";
import { requestToken } from "../../tooling/control-plane/service-account.js";
import { connect, freshNamespace, kubectl, recordingLogger, unique } from "../support/cluster.js";
import { quiet } from "../support/compile.js";
import { scratch } from "../support/files.js";
import { Widget } from "../support/kinds.js";
import { merge } from "../support/operators.js";
import { isServerBefore } from "../support/server-version.js";

const a = { name: "a" };
const SLOWLY = { timeout: 90_000, interval: 250 };

/** Installs an operator of one namespace, which holds a Widget with its finalizer. No operator runs yet. */
async function install() {
  const [home, watched, name] = [await freshNamespace(), await freshNamespace(), unique("shop")];
  const project = await loadProject(
    scratch({
      "kubewright.config.ts": `export default ${JSON.stringify({ name, namespaces: [watched.namespace] })}`,
      "src/controllers/widget.ts": `import { defineController } from "kubewright";
        import { Widget } from ${JSON.stringify(resolve("test/support/kinds.ts"))};
        export default defineController(Widget, { finalizer: "example.com/outside", reconcile() {}, finalize() {} });`,
    }),
  );
  const manifests = await manifestsOf(project, { namespace: home.namespace, withNamespace: false }, quiet);
  const input = formatObjects([...manifests.values()].flat().filter(({ kind }) => kind !== "Deployment"));
  expect(await kubectl(["apply", "--server-side", "-f", "-"], { input })).toMatchObject({ code: 0, stderr: "" });
  const uninstall = () => kubectl(["delete", "--ignore-not-found", "-f", "-"], { input });
  onTestFinished(uninstall);
  const { client } = watched;
  await client.create(Widget, { metadata: { ...a, finalizers: ["example.com/outside"] } });
  const namespace = () => client.get(Namespace, { name: watched.namespace });
  const deleteNamespace = async () => {
    await client.delete(Namespace, { name: watched.namespace });
    const remaining = async () => JSON.stringify((await namespace()).status.conditions);
    await expect.poll(remaining, SLOWLY).toMatch("example.com/outside in 1");
  };
  return { home, watched, project, account: `${name}-widget`, uninstall, namespace, deleteNamespace };
}

test.skipIf(isServerBefore("1.30"))(
  "a deleted namespace keeps the operator's rights until its resources are finalized, and then goes",
  async () => {
    const { home, watched, project, account, namespace, deleteNamespace } = await install();
    await deleteNamespace();
    for (const kind of [Role, RoleBinding]) expect(await watched.client.get(kind, { name: account })).toBeDefined();

    const token = await requestToken(home.client, { name: account, namespace: home.namespace });
    const operator = await startOperator({
      controllers: project.controllers.map(({ controller }) => controller),
      client: connect({ ...home.endpoint, token }),
      namespaces: [watched.namespace],
      logger: recordingLogger(),
    });
    onTestFinished(() => operator.stop());
    await expect.poll(namespace, SLOWLY).toBeUndefined();
  },
  180_000,
);

test.skipIf(isServerBefore("1.30"))(
  "an uninstall finishes while a namespace waits for the operator, and leaves nothing that holds it",
  async () => {
    const { watched, account, uninstall, namespace, deleteNamespace } = await install();
    await deleteNamespace();
    expect(await uninstall()).toMatchObject({ code: 0, stderr: "" });
    for (const kind of [Role, RoleBinding]) expect(await watched.client.get(kind, { name: account })).toBeUndefined();
    await merge(watched.client, Widget, "a", { metadata: { finalizers: null } });
    await expect.poll(namespace, SLOWLY).toBeUndefined();
  },
  180_000,
);
