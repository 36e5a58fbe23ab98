import { Done, plan, reconcileWithFinalizer, Requeue, requeueAfter, requeueOnError } from "kubewright";
import { ConfigMap } from "kubewright/kinds";
import { expect, test } from "vitest";
import { reply, scriptedClient } from "../support/scripted.js";

const KIND = {
  apiVersion: "tests.staircase.dev/v1",
  kind: "FinalizerTest",
  plural: "finalizertests",
  scope: "Namespaced",
};
const F = "finalizertests.tests.staircase.dev";
const OTHER = "other.example.com";
const PATCH = "PATCH /apis/tests.staircase.dev/v1/namespaces/apps/finalizertests/sample application/json-patch+json ";
const ADD_FIRST = `${PATCH}[{"op":"test","path":"/metadata/finalizers","value":null},{"op":"add","path":"/metadata/finalizers","value":["${F}"]}]`;
const APPEND = `${PATCH}[{"op":"test","path":"/metadata/finalizers","value":["${OTHER}"]},{"op":"add","path":"/metadata/finalizers/-","value":"${F}"}]`;
const removal = (index) =>
  `${PATCH}[{"op":"test","path":"/metadata/finalizers/${index}","value":"${F}"},{"op":"remove","path":"/metadata/finalizers/${index}"}]`;

async function reconcile({
  finalizers,
  deleting,
  code = 200,
  details,
  message,
  kind = KIND,
  name = "sample",
  ...options
}) {
  const object = {
    metadata: { name, namespace: "apps", finalizers, deletionTimestamp: deleting ? "2030-01-01T00:00:00Z" : undefined },
  };
  const { client, requests } = scriptedClient(() =>
    reply(code, code === 200 ? object : { kind: "Status", details, message }),
  );
  const calls = [];
  const emptyPlan = (step) => () => plan().result(({ type }) => void calls.push(`${step} ${type}`));
  const result = await reconcileWithFinalizer(client, kind, object, {
    apply: emptyPlan("apply"),
    cleanup: emptyPlan("cleanup"),
    ...options,
  }).catch((error) => error.kind);
  return [
    calls,
    requests.map(({ method, path, headers, body }) => `${method} ${path} ${headers["content-type"]} ${body}`),
    result,
  ];
}

const deleting = true;
const fail = () => Promise.reject(new Error("no"));

test.each([
  ["no finalizers", {}, [], [ADD_FIRST], Done],
  ["another's finalizer", { finalizers: [OTHER] }, [], [APPEND], Done],
  ["ours", { finalizers: [F] }, ["apply no-op"], [], Done],
  ["another's, deleting", { finalizers: [OTHER], deleting }, [], [], Done],
  ["ours, deleting", { finalizers: [F], deleting }, ["cleanup no-op"], [removal(0)], Done],
  ["a 500 on adding", { code: 500 }, [], [ADD_FIRST], "AddFinalizer"],
  ["a 500 on removing", { finalizers: [F], deleting, code: 500 }, ["cleanup no-op"], [removal(0)], "RemoveFinalizer"],
  ["an empty list", { finalizers: [] }, [], [ADD_FIRST], Done],
  ["ours second, deleting", { finalizers: [OTHER, F], deleting }, ["cleanup no-op"], [removal(1)], Done],
  ["a lost race on adding", { code: 422, details: {} }, [], [ADD_FIRST], Requeue],
  ["a lost race on removing", { finalizers: [F], deleting, code: 422 }, ["cleanup no-op"], [removal(0)], Requeue],
  ["a 422 with a cause", { code: 422, details: { causes: [{ field: "spec" }] } }, [], [ADD_FIRST], "AddFinalizer"],
  [
    "a webhook's 422",
    { code: 422, message: 'admission webhook "a" denied the request' },
    [],
    [ADD_FIRST],
    "AddFinalizer",
  ],
  ["a 404 on removing", { finalizers: [F], deleting, code: 404 }, ["cleanup no-op"], [removal(0)], Done],
  ["a failed apply", { finalizers: [F], apply: fail }, [], [], "ApplyFailed"],
  ["a failed cleanup", { finalizers: [F], deleting, cleanup: fail }, [], [], "CleanupFailed"],
  ["an unfinished cleanup", { finalizers: [F], deleting, cleanup: () => requeueAfter(5) }, [], [], requeueAfter(5)],
  [
    "a cleanup plan that stops",
    {
      finalizers: [F],
      deleting,
      cleanup: () =>
        plan()
          .check("x", (_, step) => step.stop("wait"))
          .result(() => Done),
    },
    [],
    [],
    Requeue,
  ],
  ["no name", { name: "" }, [], [], "UnnamedObject"],
  ["a bad finalizer", { finalizer: "a b" }, [], [], "InvalidFinalizer"],
])("%s", async (_, given, ...expected) => expect(await reconcile(given)).toEqual(expected));

test("requeueOnError requeues after exactly its delay", () =>
  expect(requeueOnError(5000)(new Error("any"))).toEqual(requeueAfter(5000)));

test("the default finalizer of a built-in kind has the slash that it needs", async () => {
  expect((await reconcile({ kind: ConfigMap }))[1][0]).toContain('["kubewright.dev/configmaps"]');
});
