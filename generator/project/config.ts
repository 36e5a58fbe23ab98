import { join } from "node:path";
import { messageOf } from "../../runtime/core/errors.js";
import { isObject, own } from "../../runtime/core/json.js";
import { InputError, show } from "../../tooling/manifest/input-error.js";
import type { Config } from "../../runtime/operator/config.js";
import { formatSelector, requirementsOf, type Selector } from "../../runtime/resource/selector.js";
import { CONFIG_FILE } from "../emit/layout.js";
import { importEntry } from "./load-module.js";
import { exists } from "./stale.js";

/** Returns what the value should have been, if it is not. */
type Check = (value: unknown) => string | undefined;
interface Shape {
  readonly [key: string]: Check | Shape;
}

const is =
  (expected: string, test: (value: unknown) => boolean): Check =>
  (value) =>
    test(value) ? undefined : expected;
const isText = (value: unknown): value is string => typeof value === "string" && value !== "";
const isLabel = (value: unknown): boolean => isText(value) && /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/.test(value);
const isWebhookPort = (port: number): boolean =>
  Number.isInteger(port) && port >= 1024 && port < 2 ** 16 && ![8080, 8443].includes(port);
const text = is("text", isText);
const label = is("up to 63 lower-case letters, digits and hyphens", isLabel);
const flag = is("true or false", (value) => typeof value === "boolean");
const milliseconds = is("a whole number above 0", (value) => Number.isInteger(value) && (value as number) > 0);
const texts = is("a list of texts", (value) => Array.isArray(value) && value.every(isText));

const selector: Check = (value) => {
  try {
    return formatSelector(value as Selector) ? undefined : 'a label selector such as "tier=web"';
  } catch (error) {
    return `a label selector (${messageOf(error)})`;
  }
};

const shards: Check = (value) => {
  const expected = "label selectors by lower-case shard name";
  if (!isObject(value) || !Object.keys(value).every(isLabel)) return expected;
  for (const [name, given] of Object.entries(value)) {
    const wanted = selector(given);
    if (wanted) return `${expected}, and ${name} must be ${wanted}`;
  }
  return undefined;
};

const SHAPE = {
  name: label,
  crds: texts,
  readCrds: texts,
  intendedDifferences: is(
    "lists of fields by the name of their CRD",
    (value) => isObject(value) && Object.values(value).every((fields) => !texts(fields)),
  ),
  namespaces: is("a list of namespace names", (value) => Array.isArray(value) && value.every(isLabel)),
  namespaceSelector: selector,
  scaleOut: {
    buckets: is(
      "a whole number from 1 to 256",
      (value) => Number.isInteger(value) && (value as number) >= 1 && (value as number) <= 256,
    ),
  },
  labelSelector: selector,
  shards,
  combined: flag,
  leaderElection: { leaseDurationMs: milliseconds, renewDeadlineMs: milliseconds, retryPeriodMs: milliseconds },
  metrics: {
    serviceMonitor: flag,
    labels: is("texts by the name of their label", (value) => isObject(value) && Object.values(value).every(isText)),
    secure: flag,
  },
  tracing: flag,
  userRoles: flag,
  webhooks: {
    certificates: is('"self" or "cert-manager"', (value) => value === "self" || value === "cert-manager"),
    replicas: is("a whole number from 1", (value) => Number.isInteger(value) && (value as number) >= 1),
    port: is("a port from 1024 to 65535, other than 8080 and 8443", (value) => isWebhookPort(value as number)),
  },
  image: {
    repository: text,
    tag: is("an image tag", (value) => isText(value) && /^\w[\w.-]{0,127}$/.test(value)),
    base: text,
    platforms: texts,
  },
  deployment: {
    namespace: label,
    replicas: is(
      'a whole number or "autoscaled"',
      (value) => value === "autoscaled" || (Number.isInteger(value) && (value as number) >= 0),
    ),
    protectRoles: flag,
    resources: is("a container's resources", isObject),
    env: is("a container's env", (value) => Array.isArray(value) && value.every(isObject)),
    imagePullSecrets: texts,
    podTemplate: {
      metadata: is("a pod's labels and annotations", isObject),
      spec: is("part of a pod's spec", isObject),
    },
  },
} satisfies Record<keyof Config, Check | Shape>;

function validate(value: unknown, shape: Shape, path: string): void {
  if (!isObject(value)) {
    throw new InputError(
      `${CONFIG_FILE}: ${path.slice(0, -1) || "the default export"} is ${show(value)}. It must be an object.`,
    );
  }
  for (const [key, item] of Object.entries(value)) {
    const rule = own(shape, key);
    if (!rule) {
      throw new InputError(
        `${CONFIG_FILE}: ${path}${key} is not a setting. The settings here: ${Object.keys(shape).join(", ")}.`,
      );
    }
    // A selector that is undefined would select everything.
    if (item === undefined && rule !== selector) continue;
    const expected = typeof rule === "function" ? rule(item) : validate(item, rule, `${path}${key}.`);
    if (expected) throw new InputError(`${CONFIG_FILE}: ${path}${key} is ${show(item)}. It must be ${expected}.`);
  }
}

export async function loadConfig(root: string): Promise<Config> {
  if (!exists(root, CONFIG_FILE)) {
    throw new InputError(
      `There is no ${join(root, CONFIG_FILE)}. Run this in a project, or make one: kubewright generate crds/`,
    );
  }
  const { default: config } = await importEntry<{ default: Config }>(
    root,
    `export { default } from "./${CONFIG_FILE}";`,
    CONFIG_FILE,
  );
  validate(config, SHAPE, "");
  if (config.name === undefined) {
    throw new InputError(`${CONFIG_FILE}: name is missing. Add one, such as name: "my-operator".`);
  }
  if (config.namespaces?.length && config.namespaceSelector !== undefined) {
    throw new InputError(`${CONFIG_FILE} has both namespaces and namespaceSelector. Keep one of them.`);
  }
  if (config.namespaceSelector !== undefined && requirementsOf(config.namespaceSelector).length === 0) {
    throw new InputError(`${CONFIG_FILE}: namespaceSelector is empty. To watch all namespaces, leave it out.`);
  }
  return config;
}
