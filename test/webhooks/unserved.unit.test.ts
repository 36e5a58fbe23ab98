import { expect, test } from "vitest";
import { loadProject } from "../../generator/project/project.js";
import { admissionOf, webhookProject } from "../support/webhook-project.js";

const ADMISSION = "src/webhooks/admission.ts";
const nested = admissionOf(1).replace("../", "../../");
const exportedAs = (code) => `${admissionOf(1).replace("export default", "const limit =")}\nexport default ${code};`;

async function servedFiles(files) {
  const { webhooks } = await loadProject(await webhookProject({ "src/webhooks/conversion.ts": "", ...files }));
  return webhooks.map(({ file }) => file);
}

test.each([
  ["in a subfolder", "src/webhooks/app/limit.ts", nested],
  ["in a list", "src/webhooks/limit.ts", exportedAs("[limit]")],
  ["in an object", "src/webhooks/limit.ts", exportedAs("{ limit }")],
])("a webhook %s is refused, as it would not be served", async (_, file, source) => {
  await expect(servedFiles({ [ADMISSION]: "", [file]: source })).rejects.toThrow(
    `${file}: the webhook webapp would not be served`,
  );
});

test.each(["webhooks/app", "policy/app"])("a webhook that is re-exported from src/%s is served", async (folder) => {
  const files = { [ADMISSION]: `export { default } from "../${folder}/limit.js";`, [`src/${folder}/limit.ts`]: nested };
  expect(await servedFiles(files)).toEqual([ADMISSION]);
});
