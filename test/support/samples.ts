import { readCrd } from "../../generator/crd/read-crd.js";
import { sampleOf } from "../../generator/crd/sample.js";

/** The sample of each served version, with the server's refusal if there is one. */
export async function trySamples({ client, namespace }, manifest) {
  const model = readCrd(manifest, "crd", () => undefined);
  const within = model.scope === "Namespaced" ? `/namespaces/${namespace}` : "";
  const results = [];
  for (const version of model.versions) {
    const { object, doubts } = await sampleOf(model, version);
    const path = `/apis/${object.apiVersion}${within}/${model.plural}`;
    const refusal = await client
      .request({ method: "POST", path, body: object, query: { dryRun: "All", fieldValidation: "Strict" } })
      .then(
        () => undefined,
        (error) => error.message,
      );
    results.push({ path, object, doubts, refusal });
  }
  return results;
}
