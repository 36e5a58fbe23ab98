import fs from "node:fs";
import { expect, test } from "vitest";
import { readObjects } from "../../tooling/manifest/files.js";
import { compile, construction, generateFrom } from "../support/compile.js";
import { writeFiles } from "../support/files.js";

const folders = fs.readdirSync("test/fixtures/awkward").filter((name) => !name.endsWith(".md"));

test.each(folders)("%s: the examples compile and the wrong ones do not", async (name) => {
  const folder = `test/fixtures/awkward/${name}`;
  const root = await generateFrom([`${folder}/crds`]);
  const modules = async (part) =>
    (await readObjects(`${folder}/${part}/${name}.yaml`)).map((object, index) => [
      `${part}-${index}.ts`,
      construction(object),
    ]);
  const wrong = await modules("wrong");
  writeFiles(root, Object.fromEntries([...(await modules("examples")), ...wrong]));
  expect(Object.keys(compile(root)).sort()).toEqual(wrong.map(([file]) => file));
});

test("a kind called Object or like another's type keeps its name, and works at run time", async () => {
  const root = await generateFrom(["test/fixtures/awkward/kind-names/crds"], { typesOnly: true });
  const kinds = await import(`${root}/src/generated/names.example.com/v1/index.ts`);
  expect(Object.keys(kinds).sort()).toEqual(["Deployment", "Object", "Record", "Tank", "TankSpec"]);
  const object = new kinds.Object({ spec: { size: 1 } });
  expect(object).toStrictEqual({ apiVersion: "names.example.com/v1", kind: "Object", metadata: {}, spec: { size: 1 } });
  expect([object instanceof kinds.Object, object instanceof kinds.Tank, null instanceof kinds.Tank]).toEqual([
    true,
    false,
    false,
  ]);
  expect(() => new kinds.Tank(object)).toThrow("It takes names.example.com/v1 Tank");
});
