import { ConfigMap } from "kubewright/kinds";
import { expect, test } from "vitest";
import { selectorMatcher } from "../../runtime/resource/selector.js";
import { freshNamespace } from "../support/cluster.js";

test("a selector picks here what it picks on the server", async () => {
  const { client, namespace } = await freshNamespace();
  const labelSets = [{}, { a: "" }, { a: "1" }, { a: "2", "x.io/b": "1" }];
  const objects = await Promise.all(
    labelSets.map((labels, n) => client.create(ConfigMap, { metadata: { name: `c${n}`, labels } })),
  );
  for (const text of ["", "a", "!a", "a=", "a==1", "a != 1", "a in (1, 2),x.io/b", "a notin (1,2)", "constructor"]) {
    const path = `/api/v1/namespaces/${namespace}/configmaps?labelSelector=${encodeURIComponent(text)}`;
    const names = (items) => [text, ...items.map(({ metadata }) => metadata.name)];
    const expected = names((await client.fetch({ method: "GET", path, headers: {} })).items);
    expect(names(objects.filter(({ metadata }) => selectorMatcher(text)(metadata.labels)))).toEqual(expected);
    expect(names((await client.list(ConfigMap, { namespace, labelSelector: text })).items)).toEqual(expected);
  }
});
