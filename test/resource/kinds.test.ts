import * as kinds from "kubewright/kinds";
import ts from "typescript";
import { expect, test } from "vitest";
import { sharedCluster } from "../../tooling/control-plane/cluster.js";
import { connect } from "../support/cluster.js";
import { isServerBefore } from "../support/server-version.js";

const get = (path) =>
  connect(sharedCluster().endpoint).fetch({ method: "GET", path, headers: { accept: "application/json" } });

test.skipIf(isServerBefore("1.34"))(
  "plurals, scopes and status subresources are the server's, and no stable kind is missing",
  async () => {
    const groups = (await get("/apis")).groups.filter(({ name }) => !/kubewright|example|argoproj/.test(name));
    const served = [];
    for (const apiVersion of ["v1", ...groups.map(({ preferredVersion }) => preferredVersion.groupVersion)]) {
      const { resources } = await get(apiVersion === "v1" ? "/api/v1" : `/apis/${apiVersion}`);
      for (const { name, kind, namespaced } of resources.filter(
        (it) => !it.name.includes("/") && it.verbs.includes("create"),
      )) {
        served.push(
          [
            apiVersion,
            kind,
            name,
            namespaced ? "Namespaced" : "Cluster",
            resources.some((it) => it.name === `${name}/status`),
          ].join(" "),
        );
      }
    }
    const ours = Object.values(kinds).map(({ apiVersion, kind, plural, scope, statusShape }) =>
      [apiVersion, kind, plural, scope, !!statusShape].join(" "),
    );
    expect(ours.sort()).toEqual(served.sort());
  },
);

test.skipIf(isServerBefore("1.34"))(
  "field names, required fields and quantities are those of the server's OpenAPI",
  async () => {
    const { definitions } = await get("/openapi/v2");
    const file = "runtime/resource/kinds.generated.ts";
    const program = ts.createProgram([file], { strict: true, module: ts.ModuleKind.NodeNext, types: [] });
    const checker = program.getTypeChecker();
    const exported = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file)));
    const [seen, problems] = [new Set(), []];
    const LEAVES = { Quantity: "number|string", IntOrString: "number|string", Time: "string", MicroTime: "string" };

    const compare = (schema, declared, path) => {
      const type = checker.getNonNullableType(declared);
      const name = schema.$ref?.split("/").at(-1);
      const leaf =
        LEAVES[name?.split(".").at(-1)] ??
        { string: "string", integer: "number", number: "number", boolean: "false|true" }[schema.type];
      const text = (type.types ?? [type])
        .map((it) => checker.typeToString(it))
        .sort()
        .join("|");
      if (leaf) {
        return void (
          text === leaf ||
          /\.(apiVersion|kind)$/.test(path) ||
          problems.push(`${path} is ${text}, not ${leaf}`)
        );
      }
      if (schema.items) return compare(schema.items, type.getNumberIndexType(), path);
      if (schema.additionalProperties) return compare(schema.additionalProperties, type.getStringIndexType(), path);
      const { properties, required = [] } = definitions[name] ?? {};
      if (!properties || seen.has(name) || name.endsWith("ManagedFieldsEntry")) return;
      seen.add(name);
      const fields = type
        .getProperties()
        .map((field) => field.name + (field.flags & ts.SymbolFlags.Optional ? "?" : ""));
      const wanted = Object.keys(properties).map(
        (key) => key + (required.includes(key) && key !== "metadata" ? "" : "?"),
      );
      if (fields.sort().join() !== wanted.sort().join()) {
        return void problems.push(`${path} has ${fields}, not ${wanted}`);
      }
      for (const [key, inner] of Object.entries(properties)) {
        compare(inner, checker.getTypeOfSymbol(type.getProperty(key)), `${path}.${key}`);
      }
    };
    for (const [name, { apiVersion, kind }] of Object.entries(kinds)) {
      const isIt = (it) => [it.group, it.version].filter(Boolean).join("/") === apiVersion && it.kind === kind;
      const $ref = Object.keys(definitions).find((key) =>
        definitions[key]["x-kubernetes-group-version-kind"]?.some(isIt),
      );
      expect($ref, name).toBeDefined();
      compare(
        { $ref },
        checker.getDeclaredTypeOfSymbol(exported.find((symbol) => symbol.name === `${name}Init`)),
        name,
      );
    }
    expect(problems).toEqual([]);
    expect(seen.size).toBeGreaterThan(400);
  },
);
