// Which hosts may be spoken to in plain HTTP, or with an unchecked certificate.
import { portOf } from "../../../runtime/client/transport/proxy.js";
import { InputError, show } from "../../../tooling/manifest/input-error.js";

export function isLocal({ hostname }: URL): boolean {
  return /^((.+\.)?localhost|127\.\d+\.\d+\.\d+|\[::1\])$/.test(hostname);
}

export function assertHosts(names: readonly string[]): void {
  const odd = names.find((name) => !/^([\w.-]+|\[[\da-f:]+\])(:\d+)?$/i.test(name) || !URL.canParse(`http://${name}`));
  if (odd === undefined) return;
  throw new InputError(
    `--insecure-registry is ${show(odd)}. Give a host with no scheme or path, such as registry.example.com:5000.`,
  );
}

/** A name with no port stands for the default ports only. */
export function isNamed(url: URL, names: readonly string[]): boolean {
  return names.some((name) => [url.host, `${url.hostname}:${portOf(url)}`].includes(name.toLowerCase()));
}
