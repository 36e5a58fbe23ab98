import { expect, test } from "vitest";
import { readCrd } from "../../generator/crd/read-crd.js";
import { findApiError } from "../../runtime/core/errors.js";
import { freshNamespace } from "../support/cluster.js";
import { crd } from "../support/files.js";

const text = { type: "string" };
const object = (more) => ({ type: "object", ...more });
const fields = { properties: { a: text } };
const open = { "x-kubernetes-preserve-unknown-fields": true };
const embedded = { "x-kubernetes-embedded-resource": true };

const PLACES = {
  alone: (it) => ({ spec: object(it) }),
  "beside properties": (it) => ({ spec: object({ ...fields, ...it }) }),
  "beside empty properties": (it) => ({ spec: object({ properties: {}, ...it }) }),
  "beside properties, in an open object": (it) => ({ spec: { ...open, ...fields, ...it } }),
  "beside properties, in a list": (it) => ({ spec: { type: "array", items: object({ ...fields, ...it }) } }),
  "beside properties, in a map": (it) => ({ spec: object({ additionalProperties: object({ ...fields, ...it }) }) }),
  "in an embedded resource": (it) => ({ spec: object({ ...embedded, ...open, ...it }) }),
  "in an embedded resource with properties": (it) => ({ spec: object({ ...embedded, ...fields, ...it }) }),
  "at the root": (it) => ({ root: object(it) }),
  "at the root, beside properties": (it) => ({ root: object({ ...fields, ...it }) }),
};

test("generate refuses additionalProperties just where the server does", async () => {
  const { client } = await freshNamespace();
  const [ours, theirs] = [{}, {}];
  for (const [place, schemaWith] of Object.entries(PLACES)) {
    for (const additionalProperties of [undefined, null, false, true, text]) {
      const name = `${JSON.stringify(additionalProperties)} ${place}`;
      const body = JSON.parse(
        JSON.stringify(crd({ group: "dry.example.com", ...schemaWith({ additionalProperties }) })),
      );
      const path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
      theirs[name] = await client.request({ method: "POST", path, body, query: { dryRun: "All" } }).then(
        () => "taken",
        (error) => (findApiError(error)?.code === 422 ? "refused" : error.message),
      );
      try {
        readCrd(body, "in.yaml", () => undefined);
        ours[name] = "taken";
      } catch ({ message }) {
        ours[name] = /additionalProperties is .* The server refuses it/.test(message) ? "refused" : message;
      }
    }
  }
  expect(ours).toEqual(theirs);
});
