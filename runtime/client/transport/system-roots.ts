import { readdirSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import tls from "node:tls";

/** Where Unix systems keep their bundle. The first that exists counts. */
const BUNDLES = [
  "/etc/ssl/certs/ca-certificates.crt",
  "/etc/pki/tls/certs/ca-bundle.crt",
  "/etc/ssl/ca-bundle.pem",
  "/etc/pki/tls/cacert.pem",
  "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
  "/etc/ssl/cert.pem",
];
const FOLDERS = ["/etc/ssl/certs", "/etc/pki/tls/certs"];
const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

/** As in Go, what cannot be read adds nothing. */
function unlessUnreadable<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

/** Node's own roots and the system's, as PEM. `SSL_CERT_FILE` and `SSL_CERT_DIR` say where the system's are. */
export function systemRoots(env: NodeJS.ProcessEnv): string {
  const read = (path: string | undefined): string | undefined =>
    path ? unlessUnreadable(() => readFileSync(path, "utf8")) : undefined;
  const bundle = (env.SSL_CERT_FILE ? [env.SSL_CERT_FILE] : BUNDLES).map(read).find(Boolean);
  const loose = (env.SSL_CERT_DIR ? env.SSL_CERT_DIR.split(delimiter) : FOLDERS).flatMap((folder) =>
    (unlessUnreadable(() => readdirSync(folder)) ?? []).map((name) => read(join(folder, name))),
  );
  // From 22.15, Node can read the stores of macOS and Windows.
  const { getCACertificates } = tls as { getCACertificates?: (store: string) => string[] };
  const nodes = getCACertificates ? ["default", "system"].flatMap((it) => getCACertificates(it)) : tls.rootCertificates;
  const all = [...nodes, read(env.NODE_EXTRA_CA_CERTS), bundle, ...loose].join("\n").match(CERTIFICATE) ?? [];
  // The sources overlap, wrap their lines differently, and each copy would be parsed for every connection.
  return [...new Map(all.map((pem) => [pem.replace(/\s/g, ""), pem])).values()].join("\n");
}
