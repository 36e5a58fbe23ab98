// A project may install another `@opentelemetry/api` than the one that our SDK is made for, so a process can hold two.
// A copy sees what an equal or newer version has registered with the process, and ignores what an older one has.
import * as ownApi from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import { W3CTraceContextPropagator } from "@opentelemetry/core";

export type Api = Pick<typeof ownApi, "context" | "diag" | "propagation" | "trace">;

/** The copy that the project's code imports. */
export interface ProjectApi {
  readonly api: Api;
  readonly isOlder: boolean;
}

/** The newest comes first. */
export type ApiCopies = readonly [Api, ...Api[]];

export function apiCopies(project: ProjectApi | undefined): ApiCopies {
  if (!project) return [ownApi];
  return project.isOlder ? [ownApi, project.api] : [project.api, ownApi];
}

/** Makes `provider` the one of every copy. Returns false if other code has registered with the process before. */
export function register([newest, ...others]: ApiCopies, provider: ownApi.TracerProvider): boolean {
  // A tracer that was made before now, as at the top of a module, asks only its own copy's proxy.
  const proxies = others.map(({ trace }) => trace.getTracerProvider() as ownApi.ProxyTracerProvider);
  newest.context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
  newest.propagation.setGlobalPropagator(new W3CTraceContextPropagator());
  if (!newest.trace.setGlobalTracerProvider(provider)) return false;
  for (const proxy of proxies) proxy.setDelegate(provider);
  return true;
}
