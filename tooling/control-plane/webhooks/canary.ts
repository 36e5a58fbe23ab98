import type { Client } from "../../../runtime/client/client.js";
import { valueAt } from "../../../runtime/core/json.js";
import { ConfigMap, type ValidatingWebhook } from "../../../runtime/resource/kinds.generated.js";
import type { Placement } from "../../../runtime/webhooks/registration.js";
import type { Route } from "../../../runtime/webhooks/routes.js";

const LABEL = "kubewright.dev/canary";
const ACTIONS = ["mutate", "validate"] as const;

type Action = (typeof ACTIONS)[number];

/** An extra entry in each configuration. The server learns of one through a watch, and has done so once it calls this. */
export class Canary {
  readonly id: string;
  readonly routes: ReadonlyMap<string, Route>;
  readonly #called = new Set<Action>();

  constructor(id: string) {
    this.id = id;
    this.routes = new Map(ACTIONS.map((action) => [`/canary/${action}`, (text) => this.#answer(action, text)]));
  }

  entry(action: Action, placement: Placement): ValidatingWebhook {
    return {
      name: "canary.kubewright.dev",
      admissionReviewVersions: ["v1"],
      sideEffects: "None",
      failurePolicy: "Ignore",
      clientConfig: placement.clientConfigFor(`/canary/${action}`),
      rules: [{ apiGroups: [""], apiVersions: ["v1"], resources: ["configmaps"], operations: ["CREATE"] }],
      objectSelector: { matchLabels: { [LABEL]: this.id } },
    };
  }

  /** Sends a dry run, and lists the configurations that have not called yet. */
  async probe(admin: Client): Promise<string[]> {
    const metadata = { name: `canary-${this.id}`, labels: { [LABEL]: this.id } };
    const failure = await admin.create(ConfigMap, { metadata }, { dryRun: true }).then(() => "", String);
    return ACTIONS.filter((action) => !this.#called.has(action)).map(
      (action) => `no call to ${action} yet. ${failure}`,
    );
  }

  #answer(action: Action, text: string): ReturnType<Route> {
    this.#called.add(action);
    const response = { uid: valueAt(JSON.parse(text), ["request", "uid"]), allowed: true };
    return Promise.resolve({
      code: 200,
      text: JSON.stringify({ apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", response }),
    });
  }
}

/** Keeps the user's webhooks away from the canary's dry run. */
export const NOT_CANARY = { key: LABEL, operator: "DoesNotExist" };
