import { join } from "node:path";
import { ConfigMap } from "kubewright/kinds";
import { withSandbox } from "kubewright/testing";
import { expect, test } from "vitest";
import { scratch } from "../support/files.js";

test("a sample of another version of the kind says which, and what to do", () =>
  withSandbox(async (sandbox) => {
    const root = scratch({ "old.yaml": "{ apiVersion: v1beta1, kind: ConfigMap, metadata: { name: a } }" });
    await expect(sandbox.createFromFile(ConfigMap, join(root, "old.yaml"))).rejects.toThrow(
      "holds no v1 ConfigMap. Its ConfigMap is v1beta1: move it to v1, or give that version's class.",
    );
  }));
