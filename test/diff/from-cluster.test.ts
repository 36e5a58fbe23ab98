import { CustomResourceDefinition } from "kubewright/kinds";
import { expect, onTestFinished, test } from "vitest";
import { sharedCluster } from "../../tooling/control-plane/cluster.js";
import { connect, unique } from "../support/cluster.js";
import { crd, kubewright, scratch } from "../support/files.js";

test("--from-cluster ignores what the server and others add, and knows the stored versions", async () => {
  const { endpoint, kubeconfig } = sharedCluster();
  const client = connect(endpoint);
  const first = crd({
    group: `${unique("diff")}.example.com`,
    spec: { type: "object", nullable: false, required: [], properties: { size: { type: "integer", default: 0 } } },
    version: {
      deprecated: false,
      subresources: {},
      additionalPrinterColumns: [{ name: "Size", type: "integer", jsonPath: ".spec.size", priority: 0 }],
    },
  });
  const [v1] = first.spec.versions;
  const v2 = { ...v1, name: "v2" };
  const withVersions = (...versions) => ({ ...first, spec: { ...first.spec, versions } });
  const second = withVersions({ ...v1, served: false, storage: false }, v2);
  const diff = (next) =>
    kubewright(scratch(), ["diff", "--from-cluster", "-", "--kubeconfig", kubeconfig], { input: JSON.stringify(next) });

  expect(await diff(first)).toMatchObject({ code: 1, stderr: expect.stringContaining("The cluster has none") });
  await client.apply(CustomResourceDefinition, first);
  onTestFinished(() => client.delete(CustomResourceDefinition, first.metadata));
  await client.apply(CustomResourceDefinition, { ...second, metadata: { ...first.metadata, labels: { by: "helm" } } });

  expect(await diff(second)).toEqual({ code: 0, stdout: "Compared 1 CRD: no change.\n", stderr: "" });
  expect(await diff([withVersions(v2), crd({ kind: "Absent" })])).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(
      /absents.example.com: The CRD is new[^]*v1: The version was removed, but objects may/,
    ),
  });
});
