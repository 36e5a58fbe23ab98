import type { Client } from "../../runtime/client/client.js";
import { ApiError, messageOf } from "../../runtime/core/errors.js";
import { findManifestFiles, readObjects } from "../manifest/files.js";
import { InputError } from "../manifest/input-error.js";
import { findCondition } from "../../runtime/resource/conditions.js";
import type { Stored } from "../../runtime/resource/kind.js";
import { CustomResourceDefinition } from "../../runtime/resource/kinds.generated.js";
import { withoutServerFields } from "../../runtime/resource/metadata.js";
import { discoverKind } from "../../runtime/client/discovery.js";
import { untilNothingPending } from "./wait.js";

type Installed = Stored<typeof CustomResourceDefinition>;

export async function definitionsIn(inputs: readonly (string | object)[]): Promise<CustomResourceDefinition[]> {
  if (typeof inputs === "string") throw new TypeError(`crds takes a list: [${JSON.stringify(inputs)}].`);
  const objects = inputs.filter((input) => typeof input !== "string");
  for (const file of await findManifestFiles(inputs.filter((input) => typeof input === "string"))) {
    objects.push(...(await readObjects(file)));
  }
  return objects.filter((object) => object instanceof CustomResourceDefinition);
}

/** Discovery is the last to learn of a kind, and the garbage collector depends on it. */
async function unserved(client: Client, { metadata, spec }: Installed): Promise<string[]> {
  const version = spec.versions.find(({ served }) => served)?.name;
  if (!version || (await discoverKind(client, `${spec.group}/${version}`, spec.names.kind))) return [];
  const names = findCondition(await client.get(CustomResourceDefinition, metadata), "NamesAccepted");
  if (names?.status === "False") {
    throw new InputError(`The server refused the names of ${metadata.name}: ${names.message}.`);
  }
  return [`${metadata.name} is not served`];
}

/** The server quotes each faulty value, which can be whole schemas. What is wrong comes after it. */
function withoutLongValue(message: string): string {
  return message.replace(/^Invalid value: [[{].{200,}[\]}]: /s, "");
}

function faultsIn(error: unknown): string {
  if (!(error instanceof ApiError) || error.causes.length === 0) return ` ${messageOf(error)}`;
  return error.causes
    .map(({ field, message = "" }) => `\n  ${field ? `${field}: ` : ""}${withoutLongValue(message)}`)
    .join("");
}

/** Applies CRDs, from paths or as objects, and waits until they are served. Returns whether any is new. */
export async function installCrds(client: Client, inputs: readonly (string | object)[]): Promise<boolean> {
  let waiting: Installed[] = [];
  let anyNew = false;
  for (const { status: _status, ...crd } of await definitionsIn(inputs)) {
    const applied = await client
      .apply(CustomResourceDefinition, { ...crd, metadata: withoutServerFields(crd.metadata) }, { force: true })
      .catch((error) =>
        Promise.reject(new InputError(`The server refused the CRD ${crd.metadata.name}:${faultsIn(error)}`)),
      );
    anyNew ||= findCondition(applied, "Established")?.status !== "True";
    waiting.push(applied);
  }
  const pending = async (): Promise<string[]> => {
    const problems = await Promise.all(waiting.map((crd) => unserved(client, crd)));
    waiting = waiting.filter((_, index) => problems[index]?.length);
    return problems.flat();
  };
  await untilNothingPending("The CRDs are not ready", pending, { timeoutMs: 60_000, intervalMs: 50 });
  return anyNew;
}
