// What a project's webhooks add to its manifests. No `caBundle` is ever written: a replica or cert-manager fills it in.
import { type JsonObject, valueAt } from "../../../runtime/core/json.js";
import { InputError } from "../../../tooling/manifest/input-error.js";
import type { Config } from "../../../runtime/operator/config.js";
import type { Account } from "../../../tooling/rbac/rbac-objects.js";
import { variableFor } from "../../../runtime/operator/settings.js";
import { WEBHOOK_PORT, WEBHOOKS } from "../../../runtime/operator/webhooks.js";
import { type Kind, resourceName } from "../../../runtime/resource/kind.js";
import {
  MutatingWebhookConfiguration,
  Secret,
  Service,
  type ValidatingWebhook,
  ValidatingWebhookConfiguration,
} from "../../../runtime/resource/kinds.generated.js";
import type { ObjectMeta, StringMap } from "../../../runtime/resource/metadata.js";
import { versionSchemasOf } from "../../../runtime/schema/crd.js";
import type { ConversionDefinition } from "../../../runtime/webhooks/conversion/definition.js";
import { type Definitions, definitionsOf, serviceNameOf } from "../../../runtime/webhooks/definitions.js";
import { serverPermissions } from "../../../tooling/rbac/webhook-permissions.js";
import {
  conversionEntry,
  missingSpoke,
  mutatingEntries,
  namespaceRequirements,
  type Placement,
  validatingEntries,
} from "../../../runtime/webhooks/registration.js";
import { isTrusted, trustedRoleObjects } from "../../../runtime/webhooks/trusted-role.js";
import { conversionSchemas } from "../../../generator/crd/conversion-schema.js";
import type { Crd } from "../../../generator/crd/model.js";
import type { Project } from "../../../generator/project/project.js";
import { certManagerObjects, injectionAnnotation } from "./cert-manager.js";
import type { Component } from "./component.js";
import { DEFAULT_REPLICAS, disruptionBudget, operatorDeployment } from "./deployment.js";
import { isNotOurs } from "./own-objects.js";

export const SYSTEM_NAMESPACE = "kube-system";

function assertConvertible(conversion: ConversionDefinition, crd: Crd | undefined): void {
  if (!crd) {
    throw new InputError(`${conversion.name} has a conversion, but is not among the config's crds. Add it there.`);
  }
  const schemas = conversionSchemas(crd);
  const missing = missingSpoke(
    conversion,
    [...schemas.keys()].map((apiVersion) => apiVersion.slice(crd.group.length + 1)),
  );
  if (missing) throw new InputError(missing);
  const stale = [conversion.hub, ...conversion.spokes].find(
    ({ kind }) => kind["~schema"] !== schemas.get(kind.apiVersion),
  );
  if (stale) {
    throw new InputError(
      `${crd.name} ${stale.name} has changed, so its conversion would drop fields. Run kubewright generate, and build again.`,
    );
  }
}

export class WebhookManifests {
  readonly #config: Config;
  readonly #definitions: Definitions;
  readonly #crds: readonly Crd[];
  readonly #account: Account & { readonly labels: StringMap };
  readonly #issuer: "self" | "cert-manager";
  readonly #port: number;

  /** `crds` are the project's own. It throws if a conversion does not fit its CRD. */
  constructor({ config, allWebhooks }: Project, namespace: string, crds: readonly Crd[]) {
    const labels = { "app.kubernetes.io/name": WEBHOOKS, "app.kubernetes.io/part-of": config.name };
    this.#config = config;
    this.#definitions = definitionsOf(allWebhooks);
    this.#crds = crds;
    this.#account = { name: serviceNameOf(config.name), namespace, labels };
    this.#issuer = config.webhooks?.certificates ?? "self";
    this.#port = config.webhooks?.port ?? WEBHOOK_PORT;
    for (const conversion of this.#definitions.conversions) assertConvertible(conversion, this.#crdOf(conversion.kind));
  }

  converts(crd: Crd): boolean {
    return this.#definitions.conversions.some(({ name }) => name === crd.name);
  }

  /** The CRD's manifest, pointed at its converter if it has one. */
  withConversion(crd: Crd, manifest: JsonObject): JsonObject {
    const definition = this.#definitions.conversions.find(({ name }) => name === crd.name);
    if (!definition) return manifest;
    const spec = { ...(manifest.spec as JsonObject), conversion: conversionEntry(definition, this.#placement) };
    return { ...manifest, metadata: this.#trusting(valueAt(manifest, ["metadata"]) as ObjectMeta), spec };
  }

  /** The configurations come last, as they block writes until a replica is ready. */
  component(unit: string, image: string): Component {
    const { name, namespace, labels } = this.#account;
    const metadata = { name, namespace, labels };
    const [mutating, validating] = [mutatingEntries, validatingEntries].map((entries) =>
      entries(this.#definitions, this.#placement).map((entry) => this.#onceTrusted(entry)),
    );
    const configuration = this.#trusting({ name, labels });
    const objects = [
      ...(this.#issuer === "self"
        ? [new Secret({ metadata }), ...trustedRoleObjects(name, namespace, labels)]
        : certManagerObjects(name, namespace, labels)),
      new Service({
        metadata,
        spec: { selector: labels, ports: [{ name: WEBHOOKS, port: this.#port, targetPort: WEBHOOKS }] },
      }),
      this.#deployment(image),
      disruptionBudget(metadata),
      // Both are there even when empty, or an apply would leave the last removed webhook registered.
      new MutatingWebhookConfiguration({ metadata: configuration, webhooks: mutating }),
      new ValidatingWebhookConfiguration({ metadata: configuration, webhooks: validating }),
    ];
    return {
      name,
      unit,
      runs: "webhooks",
      account: this.#account,
      permissions: serverPermissions(this.#definitions, name, this.#issuer, this.#placement.lacksScale),
      objects,
    };
  }

  get #placement(): Placement {
    const { name, namespace } = this.#account;
    const { name: project, namespaces = [], deployment } = this.#config;
    const accounts = deployment?.podTemplate?.spec?.serviceAccountName ?? project;
    // A webhook on others' kinds, such as Pods, must not keep the cluster's own from starting.
    const spared = (kind: Kind): string[] =>
      this.#crdOf(kind) || namespaces.includes(SYSTEM_NAMESPACE) ? [] : [SYSTEM_NAMESPACE];
    return {
      clientConfigFor: (path) => ({ service: { name, namespace, path, port: this.#port } }),
      namespacesFor: (kind) => namespaceRequirements(kind, this.#config, spared(kind)),
      conditionFor: (kind) => isNotOurs(kind, { project, namespace, service: name, accounts }),
      lacksScale: (kind) => {
        const crd = this.#crdOf(kind);
        return crd !== undefined && !versionSchemasOf(crd.manifest).some(({ scale }) => scale);
      },
    };
  }

  #onceTrusted(entry: ValidatingWebhook): ValidatingWebhook {
    if (this.#issuer !== "self") return entry;
    const expression = isTrusted(entry.name, this.#account.name, this.#account.namespace);
    return { ...entry, matchConditions: [...(entry.matchConditions ?? []), { name: "is-trusted", expression }] };
  }

  #crdOf(kind: Kind): Crd | undefined {
    return this.#crds.find(({ name }) => name === resourceName(kind));
  }

  #trusting(metadata: ObjectMeta): ObjectMeta {
    if (this.#issuer === "self") return metadata;
    const { name, namespace } = this.#account;
    return { ...metadata, annotations: { ...metadata.annotations, ...injectionAnnotation(name, namespace) } };
  }

  #deployment(image: string): object {
    const { name, labels } = this.#account;
    const model = {
      name,
      labels,
      image,
      account: this.#account,
      replicas: this.#config.webhooks?.replicas ?? DEFAULT_REPLICAS,
      variables: {
        KUBEWRIGHT_ONLY: WEBHOOKS,
        [variableFor("webhook-port")]: String(this.#port),
        [variableFor("webhook-certificates")]: this.#issuer,
      },
      ports: [{ name: WEBHOOKS, containerPort: this.#port }],
      strategy: { rollingUpdate: { maxUnavailable: 0, maxSurge: 1 } },
    };
    return operatorDeployment(model, this.#config);
  }
}
