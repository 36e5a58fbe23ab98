// Whether a module depends on where it lies, which bundling changes.
import { readFileSync } from "node:fs";
import { transform } from "esbuild";
import { InputError } from "../../../tooling/manifest/input-error.js";
import { needsKubewright, packageOf } from "./installed.js";

const OWN_PLACE =
  /\b(__dirname|__filename|import\.meta\.(url|dirname|filename|resolve)|require\.resolve|module\.(filename|path))\b/;
/** A `require` or an `import` of anything but one string. */
const COMPUTED_IMPORT = /(?<![.\w$])(require|import)\s*\((?!\s*(["'`])[^"'`$]*\2\s*[,)])/;

async function hasCode(file: string, pattern: RegExp): Promise<boolean> {
  if (!/\.[cm]?js$/.test(file)) return false;
  const source = readFileSync(file, "utf8");
  if (!pattern.test(source)) return false;
  const withoutComments = await transform(source, { minifyWhitespace: true, legalComments: "none" });
  return pattern.test(withoutComments.code);
}

/** A wrong yes only makes an image larger. */
export async function findsFilesAtRunTime(file: string): Promise<boolean> {
  return (await hasCode(file, OWN_PLACE)) || hasCode(file, COMPUTED_IMPORT);
}

/** A package that needs kubewright is bundled for every image, as it must share the bundle's runtime. */
export async function assertBundlingIsSafe(files: readonly string[]): Promise<void> {
  for (const file of files) {
    const found = packageOf(file);
    if (found && found.name !== "kubewright" && (await hasCode(file, OWN_PLACE)) && needsKubewright(found.folder)) {
      throw new InputError(
        `${found.name} is bundled, since it depends on kubewright, but ${file} looks for files beside itself. ` +
          "Have it import them, or move that code to a package that does not depend on kubewright.",
      );
    }
  }
}
