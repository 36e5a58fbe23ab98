import { withSandbox } from "kubewright/testing";
import { expect, test } from "vitest";
import { Database as DatabaseV1 } from "../generated/db.kubewright.dev/v1/index.js";
import { Database } from "../generated/db.kubewright.dev/v2/index.js";
import admission from "./database.js";

const orders = { name: "orders" };

test("a client of v1 is held to the same rules, and loses nothing of v2", () =>
  withSandbox(async (sandbox) => {
    const { client } = sandbox;
    await sandbox.serve(admission);
    const spec = { image: "engine", storage: "10Gi", priorityClassName: "critical" };
    await client.create(Database, { metadata: orders, spec });
    const change = (to: object) => client.patch(DatabaseV1, orders, { type: "merge", body: { spec: to } });

    await expect(change({ storage: "1Gi" })).rejects.toThrow("It can only grow");
    await change({ replicas: 5 });
    expect((await client.get(Database, orders))?.spec).toMatchObject({ ...spec, instances: 5 });
  }));
