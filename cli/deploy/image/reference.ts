import { InputError, show } from "../../../tooling/manifest/input-error.js";

export const DOCKER_HUB = "docker.io";

export interface Reference {
  readonly host: string;
  readonly path: string;
  /** A tag or a digest. */
  readonly version: string;
}

const HOST = /^(?:localhost|[a-zA-Z0-9-]+(?:\.[a-zA-Z0-9-]+)+|[a-zA-Z0-9-]+(?=:)|\[[0-9a-fA-F:]+\])(?::\d+)?(?=\/)/;
const REST = /^([a-z0-9]+(?:(?:[./]|__?|-+)[a-z0-9]+)*)(?::(\w[\w.-]{0,127}))?(?:@(sha256:[0-9a-f]{64}))?$/;

/** Reads an image's name by Docker's rules. */
export function parseReference(text: string): Reference {
  const named = HOST.exec(text)?.[0];
  const [, path, tag = "latest", digest] = REST.exec(named ? text.slice(named.length + 1) : text) ?? [];
  if (!path) {
    throw new InputError(
      `${show(text)} is not an image name. Use lower case, as in registry.example.com/team/name:tag.`,
    );
  }
  const host = named === undefined || named === "index.docker.io" ? DOCKER_HUB : named;
  return { host, path: host === DOCKER_HUB && !path.includes("/") ? `library/${path}` : path, version: digest ?? tag };
}
