// A CRD that goes through the releases of a version's life, on the shared cluster.
import { CustomResourceDefinition } from "kubewright/kinds";
import { onTestFinished, vi } from "vitest";
import { installCrds } from "../../tooling/control-plane/install-crds.js";
import { serveLocally } from "../../tooling/control-plane/webhooks/local-webhooks.js";
import { definitionsOf } from "../../runtime/webhooks/definitions.js";
import { freshNamespace, recordingLogger, unique } from "./cluster.js";
import { versionedKind } from "./versions.js";

export const STORED = { served: true, storage: true };
export const SERVED = { served: true, storage: false };
export const UNSERVED = { served: false, storage: false };
export const NO_CONVERSION = { type: "merge", body: { spec: { conversion: { strategy: "None", webhook: null } } } };

/** It starts with v1 alone. */
export async function evolvingKind() {
  const { client, namespace, endpoint } = await freshNamespace();
  const { crd, V1, V2, conversion } = versionedKind(`${unique("life")}.kubewright.dev`);
  const converters = [];
  const installed = () => client.get(CustomResourceDefinition, crd.metadata);

  /** Installs the versions given, by name, and waits until the server has taken that up. */
  async function release(standings) {
    const mark = unique("release");
    const additionalPrinterColumns = [{ name: mark, type: "string", jsonPath: ".spec.image" }];
    const versions = crd.spec.versions
      .filter(({ name }) => standings[name])
      .map((version) => ({ ...version, ...standings[version.name], additionalPrinterColumns }));
    await installCrds(client, [{ ...crd, spec: { ...crd.spec, versions } }]);
    const request = {
      path: `/apis/${crd.spec.group}/${versions.find(({ served }) => served).name}/namespaces/none/apps`,
      query: { limit: 1 },
      headers: { accept: "application/json;as=Table;v=v1;g=meta.k8s.io" },
    };
    const isTakenUp = async () => JSON.stringify(await client.request(request).catch(String)).includes(mark);
    await vi.waitUntil(isTakenUp, { timeout: 60_000 });
  }

  async function serve(served = conversion) {
    const scope = { namespacesFor: () => [] };
    const options = { name: unique("none"), admin: client, reader: client, logger: recordingLogger(), scope };
    converters.push(await serveLocally(definitionsOf([served]), options));
    return converters.at(-1);
  }

  await release({ v1: STORED });
  // A converter that has gone would keep every namespace from being deleted.
  onTestFinished(async () => {
    await client.patch(CustomResourceDefinition, crd.metadata, NO_CONVERSION);
    await client.delete(CustomResourceDefinition, crd.metadata);
    await Promise.allSettled(converters.map((converter) => converter.stop()));
  });
  const storedVersions = async () => (await installed()).status.storedVersions;
  return { client, namespace, endpoint, crd, V1, V2, conversion, release, serve, installed, storedVersions };
}
