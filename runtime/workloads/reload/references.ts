// Finds where a pod uses a ConfigMap or Secret.
import type { Container, PodSpec, Volume } from "../../resource/kinds.generated.js";
import { type ConfigSource, sourceId } from "./config-hash.js";

/** Names a ConfigMap or Secret. */
export type SourceRef = Pick<ConfigSource, "kind" | "metadata">;

function refs(configMap: string | undefined, secret: string | undefined): SourceRef[] {
  return [
    ...(configMap ? [{ kind: "ConfigMap", metadata: { name: configMap } } as const] : []),
    ...(secret ? [{ kind: "Secret", metadata: { name: secret } } as const] : []),
  ];
}

function inVolume({ configMap, secret, projected }: Volume): SourceRef[] {
  const sources = projected?.sources ?? [];
  return [
    ...refs(configMap?.name, secret?.secretName),
    ...sources.flatMap((it) => refs(it.configMap?.name, it.secret?.name)),
  ];
}

function inEnvironment({ env = [], envFrom = [] }: Container): SourceRef[] {
  return [
    ...env.flatMap(({ valueFrom }) => refs(valueFrom?.configMapKeyRef?.name, valueFrom?.secretKeyRef?.name)),
    ...envFrom.flatMap(({ configMapRef, secretRef }) => refs(configMapRef?.name, secretRef?.name)),
  ];
}

const includes = (found: readonly SourceRef[], source: SourceRef): boolean =>
  found.some((it) => sourceId(it) === sourceId(source));

/** Whether a pod uses the source in a volume, a projected volume, `envFrom` or `env`. `imagePullSecrets` do not count. */
export function podUses(pod: PodSpec | undefined, source: SourceRef): boolean {
  const containers = [...(pod?.containers ?? []), ...(pod?.initContainers ?? [])];
  return includes([...(pod?.volumes ?? []).flatMap(inVolume), ...containers.flatMap(inEnvironment)], source);
}

/** Reloader's choice: the container that mounts the source, else one that reads it, else the first. */
export function containerFor<C extends Container>(
  pod: PodSpec & { containers: readonly C[] },
  source: SourceRef,
  choice: "using" | "first",
): C | undefined {
  const containers: readonly C[] = pod.containers;
  if (choice === "first") return containers[0];
  const volume = pod.volumes?.find((it) => includes(inVolume(it), source));
  const mounts = ({ volumeMounts = [] }: Container): boolean => volumeMounts.some(({ name }) => name === volume?.name);
  const mounting = containers.find(mounts) ?? (pod.initContainers?.some(mounts) ? containers[0] : undefined);
  return mounting ?? containers.find((it) => includes(inEnvironment(it), source)) ?? containers[0];
}
