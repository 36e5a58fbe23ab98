import { parseArgs } from "node:util";
import type { Controller } from "../controller/define/definition.js";
import type { RunReport } from "../controller/run/report.js";
import { runFields } from "../controller/run/run-log-line.js";
import { sleep } from "../core/clock.js";
import { messageOf } from "../core/errors.js";
import { own } from "../core/json.js";
import type { Logger } from "../core/logger.js";
import { selectorText } from "../resource/selector.js";
import { type Config, operatorNamespace } from "./config.js";
import { createLogger, LOG_LEVELS } from "./logs.js";
import { startOperator } from "./operator.js";
import type { OperatorOptions } from "./options.js";
import { SETTINGS, type Settings, variableFor } from "./settings.js";
import type { Tracing } from "./tracing.js";
import { PLAN_VARIABLE } from "./uninstall/plan.js";
import { runPreDeleteHook } from "./uninstall/pre-delete-hook.js";
import { type Webhook, WEBHOOKS } from "./webhooks.js";

const EXIT_REST_MS = 200;

/** The part of the config that a running operator needs. */
export type Scope = Pick<
  Config,
  "namespaces" | "namespaceSelector" | "scaleOut" | "labelSelector" | "shards" | "webhooks" | "leaderElection"
> &
  Partial<Pick<Config, "name" | "deployment">>;

/** What one process runs. */
export interface Parts {
  readonly controllers: readonly Controller[];
  readonly webhooks: readonly Webhook[];
  /** Given only if the config asks for tracing, so that no other image holds an exporter. */
  readonly startTracing?: ((name: string, logger: Logger) => Tracing) | undefined;
}

export function shardSelector({ labelSelector, shards }: Scope, shard: string | undefined): string | undefined {
  return [labelSelector, shard && own(shards, shard)].map(selectorText).filter(Boolean).join(",") || undefined;
}

export function allShardSelectors(scope: Scope): Record<string, string> {
  return Object.fromEntries(Object.keys(scope.shards ?? {}).map((shard) => [shard, shardSelector(scope, shard) ?? ""]));
}

function logRun(logger: Logger, report: RunReport): void {
  logger.debug("Ran", {
    controller: report.controller,
    ...runFields(report),
    durationMs: Math.round(report.durationMs),
  });
}

/** Either setting overrides both keys of the config. */
function watchedNamespaces(
  list: string | undefined,
  selector: string | undefined,
  scope: Scope,
): Pick<OperatorOptions, "namespaces" | "namespaceSelector"> {
  if ((list ?? selector) === undefined) {
    return { namespaces: scope.namespaces, namespaceSelector: scope.namespaceSelector };
  }
  const namespaces = list?.split(",").map((name) => name.trim());
  return { namespaces: namespaces?.filter(Boolean), namespaceSelector: selector || undefined };
}

/** A flag goes before its variable, which goes before the config. */
export function resolveSettings(
  flags: Settings,
  env: NodeJS.ProcessEnv,
  scope: Scope,
): Omit<OperatorOptions, "controllers"> {
  const text = (name: keyof Settings): string | undefined => flags[name] ?? env[variableFor(name)];
  const checked = <T extends string>(name: keyof Settings, valid: RegExp | readonly T[]): T | undefined => {
    const value = text(name);
    if (value === undefined || (valid instanceof RegExp ? valid.test(value) : valid.includes(value as T))) {
      return value as T | undefined;
    }
    throw new Error(
      `--${name} (or ${variableFor(name)}) is ${JSON.stringify(value)}. It takes <${SETTINGS[name][0]}>.`,
    );
  };
  const number = (name: keyof Settings): number | undefined =>
    checked(name, /^\d+$/) === undefined ? undefined : Number(text(name));
  const inPod = env.KUBERNETES_SERVICE_HOST !== undefined && text("kubeconfig") === undefined && !env.KUBECONFIG;
  const shard = checked("shard", /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/);
  if (shard && !own(scope.shards, shard) && (text("label-selector") ?? text("namespaces")) === undefined) {
    throw new Error(
      `The config has no shard "${shard}". Add it to shards, or give --label-selector or --namespaces too.`,
    );
  }
  const level = checked("log-level", LOG_LEVELS);
  const logger = createLogger(level, checked("log-format", ["json", "text"] as const));
  const asked = checked("leader-elect", ["true", "false"]);
  const isElected = (asked ?? String(inPod)) === "true";
  // A chart can put a pod in any namespace.
  const home = inPod || !scope.name ? undefined : operatorNamespace({ ...scope, name: scope.name });
  const buckets = number("scale-out-buckets");
  const timing = {
    leaseDurationMs: number("lease-duration-ms") ?? scope.leaderElection?.leaseDurationMs,
    renewDeadlineMs: number("renew-deadline-ms") ?? scope.leaderElection?.renewDeadlineMs,
    retryPeriodMs: number("retry-period-ms") ?? scope.leaderElection?.retryPeriodMs,
  };
  return {
    kubeconfig: text("kubeconfig"),
    context: text("context"),
    ...watchedNamespaces(text("namespaces"), text("namespace-selector"), scope),
    scaleOut: isElected && buckets !== 0 ? (buckets ? { buckets } : scope.scaleOut) : undefined,
    labelSelector: text("label-selector") ?? shardSelector(scope, shard) ?? "",
    shard,
    shardSelectors: shard && own(scope.shards, shard) ? allShardSelectors(scope) : undefined,
    leaderElection: isElected && (Object.values(timing).some((it) => it !== undefined) ? timing : true),
    podName: inPod ? env.HOSTNAME : undefined,
    yieldsToLeaderIn: asked === "false" ? undefined : home,
    recordsNamespace: home,
    port: number("port") ?? (inPod ? 8080 : undefined),
    secureMetricsPort: number("secure-metrics-port"),
    host: text("host"),
    webhookServer: scope.name
      ? {
          name: scope.name,
          certificates:
            checked("webhook-certificates", ["self", "cert-manager"] as const) ?? scope.webhooks?.certificates,
          port: number("webhook-port") ?? scope.webhooks?.port,
        }
      : undefined,
    gracePeriodMs: number("grace-period-ms"),
    logger,
    // With no listener, a run makes no report.
    onRun: level === "debug" ? (report) => logRun(logger, report) : undefined,
  };
}

/** The whole life of an operator's process, for `kubewright run` and for the image alike. */
export async function runProcess(
  scope: Scope,
  readArguments: () => Parts & { readonly flags: Settings },
): Promise<never> {
  const stopping = new AbortController();
  let code = 1;
  try {
    const { controllers, webhooks, startTracing, flags } = readArguments();
    const options = resolveSettings(flags, process.env, scope);
    const logger = options.logger ?? createLogger();
    // One resource's stray promise must not stop the others.
    process.on("unhandledRejection", (error) => logger.error("A promise was rejected and never awaited", { error }));
    process.on("uncaughtException", (error) => {
      logger.error("An exception was not caught", { error });
      process.exit(1);
    });
    for (const name of ["SIGTERM", "SIGINT"]) {
      process.on(name, () => {
        if (stopping.signal.aborted) process.exit(1);
        logger.info("Shutting down", { signal: name });
        stopping.abort();
      });
    }
    const plan = process.env[PLAN_VARIABLE];
    if (plan) return await exit(await runPreDeleteHook(plan, stopping.signal));
    const tracing = startTracing?.(scope.name ?? "operator", logger);
    const operator = await startOperator({ ...options, controllers, webhooks, tracing, signal: stopping.signal });
    const { port, webhookPort } = operator;
    logger.info("Started", { controllers: controllers.map(({ name }) => name).join(","), port, webhookPort });
    code = await operator.done.then(
      () => 0,
      () => 1,
    );
    await tracing?.stop();
  } catch (error) {
    if (stopping.signal.aborted) code = 0;
    else createLogger().error("The operator cannot start", { error: messageOf(error) });
  }
  return exit(code);
}

async function exit(code: number): Promise<never> {
  // Node 24 can deadlock if it exits while a compiler thread waits for a collection. A moment's rest lets that end.
  await sleep(EXIT_REST_MS);
  // Whatever the user's code left open must not keep a stopped operator alive.
  process.exit(code);
}

const SETTING_FLAGS = Object.fromEntries(Object.keys(SETTINGS).map((name) => [name, { type: "string" } as const]));

/** The entry point of an image from `kubewright build` that holds only controllers, or only webhooks. */
export function runImage(parts: Parts, scope: Scope): Promise<never> {
  return runProcess(scope, () => ({ ...parts, flags: parseArgs({ options: SETTING_FLAGS }).values }));
}

/** Webhooks are served only by a process that asks for them by name, as they have an account and a Deployment of their own. */
export function partsToRun({ controllers, webhooks }: Parts, wanted: readonly string[]): Parts {
  const names = [...controllers.map(({ name }) => name), ...(webhooks.length > 0 ? [WEBHOOKS] : [])];
  const unknown = wanted.find((name) => !names.includes(name));
  if (unknown) throw new Error(`There is no controller "${unknown}". The image has: ${names.join(", ")}.`);
  if (wanted.length === 0) return { controllers, webhooks: controllers.length > 0 ? [] : webhooks };
  return {
    controllers: controllers.filter(({ name }) => wanted.includes(name)),
    webhooks: wanted.includes(WEBHOOKS) ? webhooks : [],
  };
}

/** The entry point of an image that holds the whole project, such as the Dockerfile's. It picks as `kubewright run` does. */
export function runProjectImage(all: Parts, scope: Scope): Promise<never> {
  return runProcess(scope, () => {
    const { values } = parseArgs({ options: { ...SETTING_FLAGS, only: { type: "string", multiple: true } } });
    const { only = [process.env.KUBEWRIGHT_ONLY ?? ""], ...flags } = values;
    return { ...all, ...partsToRun(all, only.flatMap((text) => text.split(",")).filter(Boolean)), flags };
  });
}
