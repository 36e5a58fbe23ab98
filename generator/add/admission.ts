// `kubewright add admission`: the files of a new admission webhook.
import { InputError } from "../../tooling/manifest/input-error.js";
import type { Config } from "../../runtime/operator/config.js";
import * as builtInKinds from "../../runtime/resource/kinds.generated.js";
import { sampleOf } from "../crd/sample.js";
import { WEBHOOKS_DIR } from "../emit/layout.js";
import { Scaffold, variableFor } from "../emit/scaffold.js";
import { expression } from "../emit/text.js";
import { readTemplate } from "../project/own-package.js";
import { exists } from "../project/stale.js";
import { kindNamed, moduleOf, noSuchKind, type ProjectKind, versionInUse } from "./find-kind.js";
import { withSpecCheckWebhook } from "./spec-check-webhooks.js";

interface Subject {
  readonly name: string;
  readonly kind: string;
  readonly className: string;
  readonly from: string;
  readonly sample: object;
  readonly crds: readonly string[] | undefined;
}

async function customSubject(root: string, config: Config, found: ProjectKind): Promise<Subject> {
  const { crd, name, className, isOwn } = found;
  const version = versionInUse(root, found);
  const { apiVersion: _apiVersion, kind: _kind, ...sample } = (await sampleOf(crd, version)).object;
  return {
    name,
    kind: crd.kind,
    className,
    from: moduleOf(crd, version.name),
    sample,
    crds: isOwn ? config.crds : config.readCrds,
  };
}

function builtInSubject(wanted: string, others: readonly string[]): Subject {
  const found = Object.entries(builtInKinds).find(([className, { plural }]) =>
    [className.toLowerCase(), plural].includes(wanted.toLowerCase()),
  );
  if (!found) {
    throw noSuchKind(
      wanted,
      [...others, ...Object.keys(builtInKinds)],
      "among the project's CRDs or the built-in kinds",
    );
  }
  const [className, { kind }] = found;
  return {
    name: className.toLowerCase(),
    kind,
    className,
    from: "kubewright/kinds",
    sample: { metadata: { name: "sample" } },
    crds: undefined,
  };
}

/** By path from the root. */
export async function admissionFiles(
  root: string,
  config: Config,
  kinds: readonly ProjectKind[],
  wanted: string,
): Promise<Map<string, string>> {
  const found = kindNamed(wanted, kinds);
  const subject = found
    ? await customSubject(root, config, found)
    : builtInSubject(
        wanted,
        kinds.map(({ crd }) => crd.kind),
      );
  const { name, kind, className, sample } = subject;
  const [file, test] = [`${WEBHOOKS_DIR}/${name}-admission.ts`, `${WEBHOOKS_DIR}/${name}-admission.test.ts`];
  if (exists(root, file)) {
    throw new InputError(`${file} exists already. For a second webhook, copy it and give it a name option.`);
  }
  const data = {
    ...subject,
    sampleCode: expression(sample),
    variable: variableFor(className),
    renamed: name !== kind.toLowerCase(),
  };
  const scaffold = new Scaffold(readTemplate);
  const files = new Map([[file, scaffold.render("admission.ts", data)], ...withSpecCheckWebhook(root, name, file)]);
  return exists(root, test) ? files : files.set(test, scaffold.render("admission.test.ts", data));
}
