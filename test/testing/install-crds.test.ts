import { withSandbox } from "kubewright/testing";
import { expect, test } from "vitest";
import { installCrds } from "../../tooling/control-plane/install-crds.js";
import { crd } from "../support/files.js";

test("a refused CRD is reported by its faults, without the server's copy of its schemas", () =>
  withSandbox(async ({ client }) => {
    const twice = crd({ group: "refused.example.com" });
    twice.spec.versions.push({ ...twice.spec.versions[0], name: "v2" });
    const { message } = await installCrds(client, [twice]).catch((error) => error);
    expect(message).toMatch(
      /refused the CRD things.refused.example.com:\s+spec.versions: .*exactly one version marked/,
    );
    expect(message.length).toBeLessThan(800);
  }));
