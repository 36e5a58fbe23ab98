import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { basename, dirname, join } from "node:path";
import { loadAll } from "js-yaml";
import { expect, test } from "vitest";
import { compile, generateFrom } from "../support/compile.js";
import { scratch, writeFiles } from "../support/files.js";
import { twoVersionCrd } from "../support/webhook-project.js";

const pages = [
  "README.md",
  "CHANGELOG.md",
  ...fs
    .readdirSync("docs")
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
];
const blocks = (page, language) =>
  [...fs.readFileSync(page, "utf8").matchAll(new RegExp(`^\`\`\`${language}\n([^]*?)^\`\`\``, "gm"))].map(
    ([, code]) => code,
  );

test("every code sample compiles", async () => {
  const crds = {
    "greeting.yaml": blocks("docs/tutorial.md", "yaml")[0],
    "webapp.json": JSON.stringify(twoVersionCrd()),
  };
  const root = await generateFrom(["crds/tenant.yaml", scratch(crds)]);
  const samples = pages.flatMap((page) =>
    blocks(page, "ts").map((code, index) => [`src/controllers/${basename(page)}-${index}.ts`, code]),
  );
  writeFiles(root, Object.fromEntries(samples));
  expect(samples.length).toBeGreaterThan(10);
  expect(compile(root)).toEqual({});
});

test.each(pages)("the other code blocks of %s parse", (page) => {
  const languages = [...fs.readFileSync(page, "utf8").matchAll(/^```(.*)\n[^]*?^```/gm)].map(
    ([, language]) => language,
  );
  expect(languages.filter((it) => !["ts", "yaml", "sh", "text", "console"].includes(it))).toEqual([]);
  for (const code of blocks(page, "yaml")) loadAll(code);
  for (const input of blocks(page, "sh")) execFileSync("sh", ["-n"], { input });
});

test("the README lists every page", () => {
  const readme = fs.readFileSync("README.md", "utf8");
  expect(pages.slice(1).filter((page) => !readme.includes(`](${page})`))).toEqual([]);
});

test.each(pages)("the links of %s lead somewhere", (page) => {
  const links = [...fs.readFileSync(page, "utf8").matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)];
  const broken = links.filter(([, path, anchor]) => {
    const target = path ? join(dirname(page), path) : page;
    if (!fs.existsSync(target) || !anchor) return !fs.existsSync(target);
    const titles = fs.readFileSync(target, "utf8").match(/(?<=^#+ ).*/gm);
    return !titles.some(
      (title) =>
        title
          .toLowerCase()
          .replace(/[^\w -]/g, "")
          .replaceAll(" ", "-") === anchor,
    );
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});
